image: ghcr.io/k8snetworkplumbingwg/ovs-cni-plugin@sha256:435f374b434b3bc70a5cfaba0011fdcf5f433d96b98b06d29306cbd8db3a8c21
cni:
  binDir: /opt/cni/bin
  # Leaves the plugins on the hosts when the addon is removed. A pod that uses one cannot be torn down without it.
  keepBinaries: false
# Holds db.sock of the host's Open vSwitch.
socketDir: /var/run/openvswitch
