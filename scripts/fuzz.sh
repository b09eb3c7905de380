#!/bin/bash
# fuzz.sh SECONDS [TARGET...]
#
# Runs each fuzz target for that long, starting from the tests' samples and Rankle's exports of one.
# What it has learnt stays in target/fuzz, and so does any input that fails.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
shift
[ $# -gt 0 ] || set -- read round_trip otf2
work=$PWD/target/fuzz
samples=crates/formats/tests/samples

PATH=$PATH:$work/tools/bin
command -v cargo-fuzz >/dev/null || cargo install --locked --debug --root "$work/tools" cargo-fuzz

mkdir -p "$work/seeds"
for export in paje:own.paje perfetto:own.pftrace perfetto:own.json csv:own.csv parquet:own.parquet; do
    target/release/rankle export $samples/run.prv --to "${export%:*}" -o "$work/seeds/${export#*:}"
done
for target in "$@"; do
    mkdir -p "$work/$target"
    # Without a sanitizer it needs no nightly compiler.
    CARGO_PROFILE_RELEASE_LTO=off cargo fuzz run --sanitizer none --codegen-units 16 --target-dir "$work/build" "$target" \
        "$work/$target" $samples "$work/seeds" \
        -- -max_total_time="$seconds" -timeout=20 -artifact_prefix="$work/$target-"
done
