"""`rankle bench hpcg` on two cores, beside the reference code where `xhpcg` is on PATH."""

import json
import re
import shutil
import sys

from benchmarks.bench import RANKS, Bench
from benchmarks.rows import Row

SIZE = 104
TARGET_SPEEDUP = 1.6
LAUNCHER = ["mpirun.openmpi", "-n", str(RANKS)]
METHODS = ("block-multicolour", "levels", "multicolour")
ON_RANKS = "2 ranks, reference"


def own_gflops(bench: Bench, launcher: list[str], *options: str) -> float:
    command = ["bench", "hpcg", f"--size={SIZE}", "--seconds=1", "--summary-out=out.txt", "--json"]
    return float(json.loads(bench.run(*launcher, bench.rankle, *command, *options))["gflops"])


def reference_gflops(bench: Bench) -> float:
    bench.run(*LAUNCHER, "xhpcg", *(f"--n{axis}={SIZE}" for axis in "xyz"), "--rt=1")
    summary = max(bench.folder.glob("HPCG-Benchmark*.txt")).read_text()
    return float(re.findall(r"VALID with a GFLOP/s rating of=(\S+)", summary)[0])


def measure(bench: Bench) -> list[Row]:
    has_peer = shutil.which("xhpcg") is not None
    if not has_peer:
        print("SKIPPED the reference HPCG: put its xhpcg, for Open MPI, on PATH", file=sys.stderr)
    own: dict[str, list[float]] = {}
    peer: list[float] = []
    for _ in range(bench.repeats):
        own.setdefault(ON_RANKS, []).append(own_gflops(bench, LAUNCHER, "--threads=1"))
        peer += [reference_gflops(bench)] if has_peer else []
        for method in METHODS:
            rate = own_gflops(bench, [], f"--threads={RANKS}", f"--method={method}")
            own.setdefault(f"2 threads, {method}", []).append(rate)
    rows = [
        Row(f"HPCG, {name}", "GFLOP/s", it, peer, peer_name="xhpcg") for name, it in own.items()
    ]
    on_threads = own[f"2 threads, {METHODS[0]}"]
    shares = [threads / ranks for threads, ranks in zip(on_threads, own[ON_RANKS], strict=True)]
    rows.append(Row("HPCG, 2 threads over 2 ranks", "times", shares, [], at_least=0.9))
    if has_peer:
        speedups = [ours / theirs for ours, theirs in zip(own[ON_RANKS], peer, strict=True)]
        rows.append(Row("HPCG, 2 ranks over xhpcg", "times", speedups, [], at_least=TARGET_SPEEDUP))
    return rows
