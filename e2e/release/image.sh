#!/bin/sh
# image.sh FILE: builds $IMAGE:$VERSION for $ARCHES from the Dockerfile, into an OCI archive.
# This machine's Go does the work of the build stage, so nothing is pulled and no container runs.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
store() { buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs "$@"; }

for arch in $ARCHES; do
	echo "Building $IMAGE:$VERSION for linux/$arch" >&2
	GOARCH=$arch e2e/release/root.sh "$work/$arch/out"
	store build --quiet --pull-never --isolation chroot --timestamp "${SOURCE_DATE_EPOCH:-0}" --identity-label=false \
		--platform "linux/$arch" --build-arg "VERSION=$VERSION" --build-context "build=$work/$arch" \
		--manifest plinth --file Dockerfile "$work/$arch" >/dev/null
done
store manifest push --quiet --all plinth "oci-archive:$work/image.tar:$IMAGE:$VERSION"
mkdir -p "$(dirname "$1")"
mv "$work/image.tar" "$1"
echo "$1"
