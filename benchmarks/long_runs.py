"""Scaled recordings beside full ones, very large traces, and a report that is spread over MPI."""

import json
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.analyses import CHECKOUT, generate, time_report
from benchmarks.bench import RANKS, Bench
from benchmarks.calls import ITERATIONS
from benchmarks.folding import lammps
from benchmarks.rows import Row

EFFICIENCIES = ("parallel", "load_balance", "communication", "serialisation", "transfer")
LAUNCHER = ("mpirun.openmpi", "-n", str(RANKS))


def record(bench: Bench, name: str, program: Sequence[str], *options: str) -> str:
    return bench.run(
        bench.rankle, "record", "--force", "-o", name, *options, "--", *LAUNCHER, *program
    )


def size_bytes(run: Path) -> int:
    """Without the page, which is no part of the trace."""
    return sum(file.stat().st_size for file in run.iterdir() if file.suffix != ".html")


def efficiencies(bench: Bench, run: str) -> Any:
    return json.loads(bench.run(bench.rankle, "report", run, "--json"))["efficiency"]


def compare(bench: Bench, name: str, program: Sequence[str], smaller: int | None) -> list[Row]:
    """Two runs differ by more than the target, so the efficiencies are those of a scaled copy."""
    ratios, errors, withheld = [], [], 0
    for _ in range(bench.repeats):
        record(bench, "full", program)
        record(bench, "scaled", program, "--scaled")
        ratios.append(size_bytes(bench.folder / "full") / size_bytes(bench.folder / "scaled"))
        shutil.rmtree(bench.folder / "copy", ignore_errors=True)
        bench.run(bench.rankle, "export", "full", "--to", "scaled", "-o", "copy")
        full, copy = efficiencies(bench, "full"), efficiencies(bench, "copy")
        given = [key for key in EFFICIENCIES if copy[key] is not None]
        errors.append(max(abs(copy[key] - full[key]) for key in given))
        withheld += len(given) < len(EFFICIENCIES)
    return [
        Row(f"scaled {name}", "times smaller", ratios, [], at_least=smaller),
        Row(f"scaled {name}, worst efficiency", "off by", errors, [], at_most=0.01),
        Row(f"scaled {name}, no transfer efficiency", "runs", [withheld], []),
    ]


def growth(bench: Bench) -> Row:
    ratios = []
    for _ in range(bench.repeats):
        for name, iterations in [("short", "100000"), ("long", "1000000")]:
            record(bench, name, ["./long_run", "regular", iterations, "2000"], "--scaled")
        ratios.append(size_bytes(bench.folder / "long") / size_bytes(bench.folder / "short"))
    return Row("scaled, ten times the iterations", "times the size", ratios, [], at_most=1.5)


def cost(bench: Bench, mode: str) -> Row:
    """The mean, unlike the median, includes what is done with finished blocks."""
    program = [bench.build_mpi_calls(), mode, str(4 * ITERATIONS[mode])]
    ways = [None, [], ["--scaled"]]
    means_ns: list[list[float]] = [[], [], []]
    for repeat in range(3 * bench.repeats):
        for way in [(repeat + turn) % 3 for turn in range(3)]:
            options = ways[way]
            if options is None:
                output = bench.run(*LAUNCHER, *program)
            else:
                output = record(bench, "cost", program, *options)
            means_ns[way].append(float(output.split("mean_ns=")[1].split()[0]))
    full, scaled = ([a - b for a, b in zip(it, means_ns[0], strict=True)] for it in means_ns[1:])
    measure = f"time added, {mode}, scaled"
    return Row(measure, "ns/call", scaled, full, means_ns[0], ratio_at_most=1, peer_name="full")


def measure_scaled(bench: Bench) -> list[Row]:
    bench.run("mpicc.openmpi", "-O2", CHECKOUT / "tests/programs/long_run.c", "-o", "long_run")
    regular = ["./long_run", "regular", "100000"]
    return [
        *compare(bench, "regular program", [*regular, "10000"], 100),
        *compare(bench, "regular program without work", regular, None),
        *compare(bench, "LAMMPS", lammps(bench, 20_000), 20),
        growth(bench),
        *(cost(bench, mode) for mode in ("pingpong", "allreduce", "halo", "self")),
    ]


def measure_spread(bench: Bench) -> list[Row]:
    """Each process is bound to one core, and so has one thread at work."""
    run, rows = generate(bench, 1024, 20_000_000), []
    time_report(bench, run)

    def time_s(processes: int, options: Sequence[str]) -> float:
        start_s = time.perf_counter()
        launcher = ["mpirun.openmpi", "-n", str(processes), "--bind-to", "hwthread"]
        bench.run(*launcher, bench.rankle, "report", run, "--json", *options)
        return time.perf_counter() - start_s

    for options in ([], ["--no-replay"]):
        pairs = [(time_s(1, options), time_s(2, options)) for _ in range(bench.repeats)]
        name = " ".join(["report on 2 processes", *options])
        ones_s = [one_s for one_s, _ in pairs]
        rows.append(Row(name, "times as fast", [a / b for a, b in pairs], [], ones_s, at_least=1.7))
    return rows


def measure_large(bench: Bench) -> list[Row]:
    results = {}
    for calls in (10**8, 10**9):
        run = generate(bench, 16_384, calls)
        results[calls] = [time_report(bench, run, *options) for options in (["--no-replay"], [])]
        shutil.rmtree(run)
    rows = []
    for at, (name, most_s) in enumerate([("without replay", 300), ("with replay", 600)]):
        (few_s, _, few_mb), (time_s, cpu_s, peak_mb) = (it[at] for it in results.values())
        name = f"a billion calls, 16,384 ranks, {name}"
        rows += [
            Row(f"{name}, time", "s", [time_s], [], at_most=most_s),
            Row(f"{name}, CPU time", "s", [cpu_s], []),
            Row(f"{name}, memory", "MB", [peak_mb], [], at_most=2000),
            Row(f"{name}, time", "s", [time_s], [few_s], ratio_at_most=11, peer_name="a tenth"),
            Row(f"{name}, memory", "MB", [peak_mb], [few_mb], ratio_at_most=1, peer_name="a tenth"),
        ]
    return rows
