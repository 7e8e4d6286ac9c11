#!/bin/bash
# sandbox.sh FOLDER COMMAND...: runs a command as the only tenant of a make-believe machine, in network,
# mount, PID, cgroup, UTS and IPC namespaces of its own. What it writes to /etc and /var lands in FOLDER,
# its network leads nowhere, and all that it has started ends with it.
set -euo pipefail

if [ "$1" != --inside ]; then
	# Its cgroups are children of the caller's, so the caller's limits hold. Under cgroup v2 a parent that
	# has processes can hand down no controllers, so there it is a child of the root.
	cgroups=()
	remove_cgroups() {
		for cgroup in "${cgroups[@]}"; do
			for _ in {1..100}; do
				find "$cgroup" -depth -type d -delete 2>/dev/null && break
				sleep 0.1
			done
		done
	}
	trap remove_cgroups EXIT
	while IFS=: read -r _ controller path; do
		controller=${controller#name=}
		parent=/sys/fs/cgroup/${controller:-unified}$path
		[ ! -e /sys/fs/cgroup/cgroup.controllers ] || parent=/sys/fs/cgroup
		[ -d "$parent" ] || continue
		mkdir "$parent/plinth-e2e-$$"
		cgroups+=("$parent/plinth-e2e-$$")
		if [ "$controller" = cpuset ]; then
			for file in cpuset.cpus cpuset.mems; do cat "$parent/$file" >"$parent/plinth-e2e-$$/$file"; done
		fi
	done </proc/self/cgroup
	(
		for cgroup in "${cgroups[@]}"; do echo $BASHPID >"$cgroup/cgroup.procs"; done
		exec unshare --net --mount --pid --cgroup --uts --ipc --fork --kill-child --mount-proc --propagation private bash "$0" --inside "$@"
	) &
	sandbox=$!
	trap 'kill -KILL $sandbox' INT TERM HUP
	wait $sandbox
	exit
fi

work=$2
shift 2
hostname node-1
mount -n -t tmpfs tmpfs /run
# The kubelet needs shared mounts. Made private first, they have new peer groups and reach nothing outside.
mount --make-rshared /

unified=$([ ! -e /sys/fs/cgroup/cgroup.controllers ] || echo true)
umount -R /sys/fs/cgroup
mount -t sysfs -o ro sysfs /sys
if [ "$unified" ]; then
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	mkdir /sys/fs/cgroup/init
	while read -r pid; do [ "$pid" = 0 ] || echo "$pid" >/sys/fs/cgroup/init/cgroup.procs; done </sys/fs/cgroup/cgroup.procs
else
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while IFS=: read -r _ controller _; do
		folder=/sys/fs/cgroup/${controller#name=}
		case $controller in
		'') mkdir "${folder}unified" && mount -t cgroup2 cgroup2 "${folder}unified" ;;
		name=*) mkdir "$folder" && mount -t cgroup -o "none,$controller" cgroup "$folder" ;;
		*) mkdir "$folder" && mount -t cgroup -o "$controller" cgroup "$folder" ;;
		esac
	done </proc/self/cgroup
fi

mkdir -p "$work"/{var/lib,var/log,etc/upper,etc/work}
mount --bind "$work/var/lib" /var/lib
mount --bind "$work/var/log" /var/log
mount -t overlay -o "lowerdir=/etc,upperdir=$work/etc/upper,workdir=$work/etc/work" overlay /etc

# A /dev with no TPM, whether or not this machine has one.
mkdir /run/dev
mount -t tmpfs -o mode=755 tmpfs /run/dev
cp -a /dev/{null,zero,full,random,urandom,tty,kmsg,fd,stdin,stdout,stderr} /run/dev/
mkdir /run/dev/shm
mount --bind /run/dev /dev

# The kubelet insists on these settings, which are the whole machine's. It is shown files that have them.
mount --bind /proc/sys /proc/sys
mount --make-private /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	file=$(mktemp -p /run)
	echo "${setting#*=}" >"$file"
	mount --bind "$file" "/proc/sys/${setting%=*}"
done

ip link set lo up
ip link add node0 type veth peer name nowhere0
ip address add 10.200.0.1/24 dev node0
ip link set node0 up
ip link set nowhere0 up
ip route add default dev node0

# This shell stays, as the process 1 that reaps orphans.
"$@" &
wait $!
