#!/bin/sh
# root.sh FOLDER: fills a folder with the image's files, for $GOARCH. Run it from the top of the source tree.
set -eu
GOOS=linux e2e/release/compile.sh "$1/usr/bin" ./pkg/cmd/plinth ./agent/cmd/... ./aggregator/cmd/...
mkdir -p "$1/etc/ssl/certs" "$1/usr/share/doc/plinth"
cp LICENSE "$1/usr/share/doc/plinth/"
# For chart repositories and Vaults with public certificates.
cp "${CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}" "$1/etc/ssl/certs/ca-certificates.crt"
chmod -R u=rwX,go=rX "$1"
