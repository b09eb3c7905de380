#!/bin/bash
# gpu-check.sh [--emulated]
#
# Where there is cargo, builds the GPU tests and benchmarks into target/gpu-check. Then runs that
# bundle, which needs no Rust. With --emulated it bundles the programs that `make test` has built,
# and runs the short ones on the CPU emulation.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo=${CARGO:-cargo}
bundle=target/gpu-check
selection=(--release -p rankle-gpu -p rankle-checkpoint -p rankle-conv -p rankle-tasks --lib
    --test driver --test reset --test device --test devices)
library=(--release -p rankle-capi)
profile=release
if [ "${1:-}" = --emulated ]; then
    bundle=target/gpu-check-emulated
    selection=(--workspace)
    library=(--workspace --lib --examples --features rankle-agent/portable)
    profile=dev
    export PYTHON=${PYTHON:-$PWD/target/venv/bin/python}
fi

if ! command -v "$cargo" >/dev/null; then
    [ -x $bundle/run ] && exec $bundle/run "$@"
    echo "error: there is no cargo here, and no bundle in $bundle" >&2
    echo "  help:  run \`make gpu-check\` on a machine with Rust, and copy that folder here" >&2
    exit 1
fi

built=$("$cargo" test --locked --no-run --message-format=json-render-diagnostics "${selection[@]}")
rm -rf $bundle
mkdir -p $bundle
for name in driver reset rankle_checkpoint device rankle_conv devices; do
    program=$(sed -n "s|.*\"executable\":\"\([^\"]*/$name-[0-9a-f]*\)\".*|\1|p" <<<"$built")
    cp "$program" $bundle/$name
done
# The workspace's tests have built the command already.
if [ $profile = release ]; then
    built=$("$cargo" build --locked --release --message-format=json-render-diagnostics)
fi
cp "$(sed -n 's|.*"executable":"\([^"]*/rankle\)".*|\1|p' <<<"$built")" $bundle/rankle
mkdir $bundle/benchmarks
cp benchmarks/{__init__,bench,rows,halo,gpu_recording,conv_gpu}.py $bundle/benchmarks
built=$("$cargo" build --locked --message-format=json-render-diagnostics "${library[@]}")
mkdir -p $bundle/python/rankle
cp "$(sed -n 's|.*"\([^"]*/librankle\.so\)".*|\1|p' <<<"$built")" $bundle/python/rankle/_librankle.so
cp bindings/python/rankle/*.py $bundle/python/rankle
cp tests/programs/gpu_arrays.py $bundle/python
cp scripts/run-gpu-bundle.sh $bundle/run
git describe --always --dirty >$bundle/commit 2>/dev/null || echo unknown >$bundle/commit

status=0
$bundle/run "$@" || status=$?
if [ $status = 77 ]; then
    echo "SKIPPED: nothing has run. The bundle is built: copy $bundle ($(du -sh $bundle | cut -f1))"
    echo "to a machine with a GPU and start its \`run\`, or \`make gpu-check\` there."
    exit 0
fi
exit $status
