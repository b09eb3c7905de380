#!/bin/bash
# fetch-mpi4py-tests.sh ENVIRONMENT FOLDER
#
# Unpacks into FOLDER the tests of the mpi4py that is installed in a virtual environment.
set -euo pipefail
python=$1/bin/python
folder=$2

version=$("$python" -c 'from importlib.metadata import version; print(version("mpi4py"))')
[ "$(cat "$folder/version" 2>/dev/null)" != "$version" ] || exit 0
rm -rf "$folder"
mkdir -p "$folder"
"$python" -m pip download --quiet --disable-pip-version-check --no-deps --no-binary mpi4py \
    --dest "$folder" "mpi4py==$version"
tar -xzf "$folder/mpi4py-$version.tar.gz" -C "$folder" --strip-components 2 "mpi4py-$version/test"
echo "$version" >"$folder/version"
