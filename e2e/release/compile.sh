#!/bin/sh
# compile.sh FOLDER PACKAGE...: builds static programs that know their version, for $GOOS and $GOARCH.
# TRIMPATH=false shares the build cache of `make build`, and leaves this machine's paths in the programs.
set -eu
out=$1
shift
CGO_ENABLED=0 exec go build -trimpath="${TRIMPATH:-true}" \
	-ldflags "-s -w -X plinth.dev/plinth/pkg/version.release=${VERSION:+v$VERSION}" -o "$out/" "$@"
