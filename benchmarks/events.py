"""The time of a mark, a small write and an empty parallel region, recorded and not."""

import os

from benchmarks.bench import SOURCES, Bench, Tool
from benchmarks.rows import Row

COUNTS = {
    "iteration": 2_000_000,
    "region": 2_000_000,
    "fwrite": 5_000_000,
    "write": 300_000,
    "parallel": 200_000,
}


def build(bench: Bench, compiler: str) -> str:
    prefix = f"RANKLE_PREFIX={bench.folder / 'prefix'}"
    flags = bench.run("env", prefix, bench.rankle, "flags", "--c").split()
    mpicc = ["env", f"OMPI_CC={compiler}", "mpicc.openmpi", "-O2", "-g", "-fopenmp"]
    bench.run(*mpicc, SOURCES / "events.c", *flags, "-o", compiler)
    return f"./{compiler}"


def measure_mode(bench: Bench, program: str, mode: str, label: str) -> Row:
    command = [program, mode, str(COUNTS[mode])]
    # The launcher would leave both threads on one core.
    unbound = ["taskset", "--cpu-list", ",".join(map(str, os.sched_getaffinity(0)))]
    samples = bench.interleave(
        lambda tool: bench.job(tool, command, unbound).number_after("mean_ns="),
        (Tool.NONE, Tool.RANKLE),
    )
    plain = samples[Tool.NONE]
    return Row(f"time of one {label}", "ns", samples[Tool.RANKLE], plain, peer_name="unrecorded")


def measure(bench: Bench) -> list[Row]:
    gcc, clang = build(bench, "gcc"), build(bench, "clang")
    return [
        measure_mode(bench, gcc, "iteration", "iteration mark"),
        measure_mode(bench, gcc, "region", "region mark"),
        measure_mode(bench, gcc, "fwrite", "fwrite of 8 bytes"),
        measure_mode(bench, gcc, "write", "write of 8 bytes"),
        measure_mode(bench, gcc, "parallel", "parallel region, libgomp"),
        measure_mode(bench, clang, "parallel", "parallel region, libomp"),
    ]
