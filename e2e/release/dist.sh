#!/bin/sh
# dist.sh FOLDER: builds the files of release $VERSION, whose image is $IMAGE, and sums up all that are there.
set -eu
mkdir -p "$1"
dist=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}; do
	echo "Building plinth $VERSION for $platform" >&2
	folder=$work/$platform
	GOOS=${platform%/*} GOARCH=${platform#*/} e2e/release/compile.sh "$folder" ./pkg/cmd/plinth
	cp LICENSE "$folder"
	if [ "${platform%/*}" != windows ]; then
		ln -s plinth "$folder/kubectl-plinth"
		ln -s plinth "$folder/kubectl_complete-plinth"
	fi
	(cd "$folder" && tar --sort=name --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime="@${SOURCE_DATE_EPOCH:-0}" \
		-czf "$dist/plinth-$VERSION-${platform%/*}-${platform#*/}.tar.gz" -- *)
done

cp -r deploy/plinth "$work/chart"
sed -i "s|^  repository: .*|  repository: $IMAGE|" "$work/chart/values.yaml"
helm package "$work/chart" --version "$VERSION" --app-version "$VERSION" --destination "$dist" >&2

# For the oldest Kubernetes that the chart allows, and so with webhooks in place of MutatingAdmissionPolicies.
oldest=$(sed -n 's/^kubeVersion: ">=\([0-9.]*\).*/\1/p' deploy/plinth/Chart.yaml)
{
	cat <<-EOF
		apiVersion: v1
		kind: Namespace
		metadata: {name: plinth-system, labels: {pod-security.kubernetes.io/enforce: privileged}}
	EOF
	helm template plinth "$dist/plinth-$VERSION.tgz" --namespace plinth-system --kube-version "$oldest" --no-hooks
} >"$dist/plinth-$VERSION.yaml"

cd "$dist"
sha256sum "plinth-$VERSION"[-.]* >SHA256SUMS
cat SHA256SUMS
