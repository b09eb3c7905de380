"""The speed of a replay beside SimGrid's, its memory, and what it adds to the report."""

from math import isqrt
from pathlib import Path

from benchmarks.analyses import generate, time_report
from benchmarks.bench import Bench, Tool
from benchmarks.reading import ITERATIONS
from benchmarks.rows import Row

# Ranks, and steps of the generated halo exchange.
SIZES = [(16, 10_000), (256, 400)]
MANY_RANKS = 65_536
# Enough for more calls on each rank than a cursor holds at a time.
MANY_STEPS = 150
CALLS_PER_STEP = 9.1
PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="all" prefix="node" suffix="" radical="0-{last}" speed="1Gf" bw="12GBps" lat="0.5us"/>
</platform>
"""
# As on that platform, each rank has a node and a link of its own.
MACHINE = ["--machine", "infiniband", "--ranks-per-node", "1"]


def write_for_simgrid(folder: Path, ranks: int, steps: int) -> None:
    """The calls of crates/trace/examples/generate.rs, as a time-independent trace."""
    side = isqrt(ranks)
    for rank in range(ranks):
        x, y = divmod(rank, side)
        moves = [(1, 0), (-1, 0), (0, 1), (0, -1)]
        peers = [(x + dx) % side * side + (y + dy) % side for dx, dy in moves]
        # The last number names the datatype, and 2 is a byte.
        calls = [f"{call} {peer} 0 8192 2" for call in ["irecv", "isend"] for peer in peers]
        lines = ["init"]
        for step in range(steps):
            lines += [f"compute {1e6 + 3e4 * (rank * step % 97) / 97:.0f}", *calls, "waitall 8"]
            lines += ["allreduce 8 0 2"] if step % 10 == 9 else []
        text = "".join(f"{rank} {line}\n" for line in [*lines, "finalize"])
        (folder / f"rank-{rank}.txt").write_text(text)
    (folder / "ranks.txt").write_text("".join(f"rank-{rank}.txt\n" for rank in range(ranks)))
    (folder / "hosts.txt").write_text("".join(f"node{rank}\n" for rank in range(ranks)))
    (folder / "platform.xml").write_text(PLATFORM.format(last=ranks - 1))


def beside_simgrid(bench: Bench, ranks: int, steps: int) -> Row:
    calls = int(ranks * steps * CALLS_PER_STEP)
    run = generate(bench, ranks, calls)
    write_for_simgrid(bench.folder, ranks, steps)
    simgrid = ["smpirun", "-np", str(ranks), "-platform", "platform.xml", "-hostfile", "hosts.txt"]
    commands: dict[Tool, list[str | Path]] = {
        Tool.RANKLE: [bench.rankle, "predict", run, "--json", *MACHINE],
        Tool.NONE: [*simgrid, "-replay", "ranks.txt"],
    }
    times_s = bench.interleave(lambda it: bench.time_and_peak(*commands[it])[0], list(commands))
    ours, theirs = times_s.values()
    name = f"replay, {ranks} ranks, {calls:,} calls"
    return Row(name, "s", ours, theirs, ratio_at_most=1 / 50, peer_name="smpirun -replay")


def report(bench: Bench, name: str, run: Path) -> Row:
    time_report(bench, run)
    options = {Tool.RANKLE: [], Tool.NONE: ["--no-replay"]}
    times_s = bench.interleave(lambda it: time_report(bench, run, *options[it])[0], list(options))
    ours, without = times_s.values()
    return Row(f"report, {name}", "s", ours, without, ratio_at_most=2, peer_name="--no-replay")


def measure(bench: Bench) -> list[Row]:
    rows = [beside_simgrid(bench, ranks, steps) for ranks, steps in SIZES]
    bench.job(Tool.RANKLE, [bench.build_mpi_calls(), "halo", str(ITERATIONS)])
    rows.append(report(bench, "2 ranks, 10 million calls", bench.trace(Tool.RANKLE)))
    return [*rows, report(bench, "1,024 ranks, 10 million calls", generate(bench, 1024, 10**7))]


def measure_large(bench: Bench) -> list[Row]:
    calls = int(MANY_RANKS * MANY_STEPS * CALLS_PER_STEP)
    run, name = generate(bench, MANY_RANKS, calls), f"replay, {MANY_RANKS:,} ranks, {calls:,} calls"
    time_s, peak_mb = bench.time_and_peak(bench.rankle, "predict", run, "--json", *MACHINE)
    return [Row(name, "s", [time_s], []), Row(f"{name}, memory", "MB", [peak_mb], [], at_most=2000)]
