"""The analyses without the replay against the totals alone, and the page of a very large run."""

import os
import time
from pathlib import Path

from benchmarks.bench import Bench, Tool
from benchmarks.reading import ITERATIONS
from benchmarks.rows import Row

CHECKOUT = Path(__file__).resolve().parent.parent
RANKS = 4096
CALLS = 100_000_000
TARGET_RATIO = 2
TARGET_PAGE_MB = 10
TARGET_INTERACTIVE_S = 2


def time_report(bench: Bench, run: Path, *options: str) -> tuple[float, float, float]:
    """Its seconds on the clock and on all processors, and its peak memory in MB."""
    before, start_s = os.times(), time.perf_counter()
    bench.run(*bench.peak_meter(), bench.rankle, "report", run, "--json", *options)
    time_s, after = time.perf_counter() - start_s, os.times()
    cpu_s = sum(after[2:4]) - sum(before[2:4])
    return time_s, cpu_s, bench.take_peak_mb()


def generate(bench: Bench, ranks: int, calls: int) -> Path:
    run = bench.folder / f"generated-{ranks}"
    example = ["--release", "--locked", "-p", "rankle-trace", "--example", "generate"]
    manifest = f"--manifest-path={CHECKOUT / 'Cargo.toml'}"
    bench.run("cargo", "run", manifest, *example, "--", run, str(ranks), str(calls))
    return run


def compare(bench: Bench, name: str, run: Path) -> list[Row]:
    # The first report also finds source lines and writes the run's own page.
    time_report(bench, run)
    rounds = [
        (time_report(bench, run, "--no-replay"), time_report(bench, run, "--totals"))
        for _ in range(bench.repeats)
    ]
    measures = [("time", "s", TARGET_RATIO), ("CPU time", "s", None), ("memory", "MB", None)]
    return [
        Row(
            f"report, {name}, {measure}",
            unit,
            [whole[at] for whole, _ in rounds],
            [totals[at] for _, totals in rounds],
            ratio_at_most=target,
            peer_name="--totals",
        )
        for at, (measure, unit, target) in enumerate(measures)
    ]


def measure(bench: Bench) -> list[Row]:
    bench.job(Tool.RANKLE, [bench.build_mpi_calls(), "halo", str(ITERATIONS)])
    rows = compare(bench, "2 ranks, 10 million calls", bench.trace(Tool.RANKLE))

    large = generate(bench, RANKS, CALLS)
    name = f"{RANKS:,} ranks, 100 million calls"
    rows += compare(bench, name, large)

    page = large / "report.html"
    opening = ["node", str(CHECKOUT / "tests/page/interactive.js"), str(page)]
    times_s = [float(bench.run(*opening)) for _ in range(bench.repeats)]
    return [
        *rows,
        Row(f"page, {name}, size", "MB", [page.stat().st_size / 1e6], [], at_most=TARGET_PAGE_MB),
        Row(f"page, {name}, until interactive", "s", times_s, [], at_most=TARGET_INTERACTIVE_S),
    ]
