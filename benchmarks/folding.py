"""What sampling costs, and how well folding finds what was planted or what `perf` finds."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from benchmarks.applications import MELT
from benchmarks.bench import RANKS, SOURCES, Bench, Tool
from benchmarks.rows import Row

TARGET_PERCENT = 1
SAMPLED = "--sample=100"
# The ends of the phases of examples/phases.c, and their cells a second.
PLANTED = [(0.3, 2e6), (0.55, 5e6), (0.8, 3e6), (1.0, 1e6)]


def record(bench: Bench, ranks: int, program: Sequence[str], *options: str) -> str:
    run = bench.trace(Tool.RANKLE)
    launcher = ["mpirun.openmpi", "-n", str(ranks)]
    return bench.run(
        bench.rankle, "record", "--force", "-o", run, *options, "--", *launcher, *program
    )


def fold(bench: Bench, *options: str) -> Any:
    return json.loads(bench.run(bench.rankle, "fold", bench.trace(Tool.RANKLE), "--json", *options))


def lammps(bench: Bench, steps: int) -> list[str]:
    (bench.folder / "in.melt").write_text(
        re.sub(r"(?m)^run\s+\d+", f"run {steps}", MELT.read_text())
    )
    return ["lmp", "-in", "in.melt", "-log", "none"]


def measure_cost(bench: Bench) -> list[Row]:
    """Whole runs differ by more than the target, so a rate 20 times as high is timed too.

    They take some seconds, since sampling costs each rank 6 ms to start.
    """
    quake = [str(bench.rankle), "bench", "quake", "--json", "--steps", "1000"]
    rows = []
    for name, program, label in [
        ("LAMMPS", lammps(bench, 2500), "Loop time of "),
        ("quake", quake, '"time_s": '),
    ]:
        times_s: dict[int, list[float]] = {0: [], 100: [], 2000: []}
        rates_hz = list(times_s)
        for repeat in range(bench.repeats):
            for rate_hz in rates_hz[repeat % 3 :] + rates_hz[: repeat % 3]:
                output = record(bench, RANKS, program, f"--sample={rate_hz}")
                times_s[rate_hz].append(
                    float(re.findall(re.escape(label) + r"([0-9.e+-]+)", output)[0])
                )
                if rate_hz and not bench.report()["samples"]["count"]:
                    raise RuntimeError(f"{name} was not sampled: {bench.report()['warnings']}")
        for rate_hz in rates_hz[1:]:
            slower = [100 * (a / b - 1) for a, b in zip(times_s[rate_hz], times_s[0], strict=True)]
            target = TARGET_PERCENT if rate_hz == 100 else None
            rows.append(
                Row(f"sampling {name} at {rate_hz} Hz", "% slower", slower, [], times_s[0], target)
            )
    return rows


def cells_per_s(phase: Any) -> float:
    return float(next(it["per_s"] for it in phase["rates"] if it["counter"] == "cells") or 0)


def planted(bench: Bench) -> list[Row]:
    flags = bench.run(
        "env", f"RANKLE_PREFIX={bench.folder / 'prefix'}", bench.rankle, "flags", "--c"
    )
    source = SOURCES.parent / "examples/phases.c"
    bench.run("mpicc.openmpi", "-O2", "-g", source, *flags.split(), "-o", "phases")
    ends, rates, exact, nearly = [], [], [], []
    for _ in range(bench.repeats):
        record(bench, 1, ["./phases", "rates", "1000"], SAMPLED)
        phases = fold(bench)["regions"][0]["phases"]
        # A phase too many or too few counts as a miss by the whole region.
        pairs = list(zip(phases, PLANTED, strict=False))
        is_whole = len(phases) == len(PLANTED)
        ends.append(max(abs(it["end"] - end) for it, (end, _) in pairs) if is_whole else 1)
        rates.append(100 * max(abs(cells_per_s(it) / per_s - 1) for it, (_, per_s) in pairs))
        record(bench, 1, ["./phases", "stacks", "1000"], SAMPLED)
        rebuilt = fold(bench, "--stack-depth=3")["rebuilt"]
        exact.append(100 * rebuilt["exact"] / rebuilt["samples"])
        nearly.append(100 * rebuilt["but_for_recursion"] / rebuilt["samples"])
    return [
        Row("planted phases, worst boundary", "off by", ends, [], at_most=0.02),
        Row("planted phases, worst rate", "% off", rates, [], at_most=5),
        Row("planted stacks from 3 frames", "% exact", exact, [], at_least=95),
        Row("the same, but for the depth of recursion", "%", nearly, []),
    ]


def perf_shares(bench: Bench) -> dict[str, float]:
    """By symbol, within LAMMPS' own library."""
    lines = bench.run(
        "perf",
        "report",
        "-i",
        "perf.data",
        "--stdio",
        "--sort=dso,symbol",
        "--fields=sample,dso,symbol",
    )
    counts = Counter[str]()
    for samples, symbol in re.findall(
        r"(?m)^\s*(\d+)\s+liblammps\S*\s+\[\.\] (LAMMPS_NS::\S+)", lines
    ):
        counts[symbol] += int(samples)
    return {symbol: count / counts.total() for symbol, count in counts.items()}


def folded_shares(routines: Iterable[Any]) -> dict[str, float]:
    counts = Counter[str]()
    for routine in routines:
        if routine["function"].startswith("LAMMPS_NS::"):
            counts[routine["function"]] += routine["samples"]
    return {function: count / counts.total() for function, count in counts.items()}


def worst_points(ours: dict[str, float], theirs: dict[str, float]) -> float:
    return 100 * max(abs(theirs.get(it, 0) - ours.get(it, 0)) for it in theirs | ours)


def unwound_share(bench: Bench) -> float:
    """Of the main threads' samples. Debian's `main` has no name, but its caller has."""
    bench.run(
        bench.rankle,
        "export",
        bench.trace(Tool.RANKLE),
        "--to=csv",
        "--table=samples",
        "-o",
        "samples.csv",
    )
    with (bench.folder / "samples.csv").open() as table:
        stacks = [row["stack"] for row in csv.DictReader(table) if row["thread"] == "0"]
    return sum("__libc_start_main" in stack for stack in stacks) / len(stacks)


def real_program(bench: Bench) -> list[Row]:
    perf = [
        "perf",
        "record",
        "--quiet",
        "--event=task-clock:u",
        "--freq=10000",
        "-o",
        "perf.data",
        "--",
    ]
    job = ["mpirun.openmpi", "-n", str(RANKS), *lammps(bench, 20_000)]
    whole, in_regions, unwound, exact, partly = [], [], [], [], []
    for _ in range(bench.repeats):
        # Both watch the same run.
        bench.run(
            bench.rankle,
            "record",
            SAMPLED,
            "--force",
            "-o",
            bench.trace(Tool.RANKLE),
            "--",
            *perf,
            *job,
        )
        theirs, folded = perf_shares(bench), fold(bench)
        whole.append(worst_points(folded_shares(folded["routines"]), theirs))
        of_regions = (it for region in folded["regions"] for it in region["routines"])
        in_regions.append(worst_points(folded_shares(of_regions), theirs))
        unwound.append(100 * unwound_share(bench))
        rebuilt = fold(bench, "--stack-depth=3")["rebuilt"]
        exact.append(100 * rebuilt["exact"] / rebuilt["samples"])
        partly.append(100 * rebuilt["but_for_outer_frames"] / rebuilt["samples"])
    return [
        Row("LAMMPS' profile, worst routine beside perf", "points off", whole, [], at_most=2),
        Row("the same, of the folded regions alone", "points off", in_regions, [], at_most=2),
        Row("LAMMPS samples unwound to main", "%", unwound, [], at_least=99),
        Row("LAMMPS stacks from 3 frames", "% exact", exact, []),
        Row("the same, but for outer frames", "%", partly, []),
    ]


def measure(bench: Bench) -> list[Row]:
    return planted(bench) + real_program(bench)
