"""The speed of `rankle bench quake`, and what rebalancing gains."""

import json
from typing import Any

from benchmarks.bench import RANKS, Bench
from benchmarks.rows import Row

TARGET_MILLIONS = 30
# Far beyond the caches, with every tile active.
LARGE = ["--size", "256x256x96", "--steps", "50", "--no-skip"]


def simulate(bench: Bench, ranks: int, *options: str) -> Any:
    launcher = ["mpirun.openmpi", "-n", str(ranks)] if ranks > 1 else []
    return json.loads(bench.run(*launcher, bench.rankle, "bench", "quake", "--json", *options))


def measure(bench: Bench) -> list[Row]:
    cases = [(1, []), (1, LARGE), (RANKS, []), (RANKS, ["--rebalance"])]
    # In turns, so that drift favours none.
    rounds = [
        [simulate(bench, ranks, *options) for ranks, options in cases] for _ in range(bench.repeats)
    ]
    alone, large, plain, rebalanced = zip(*rounds, strict=True)
    if len({run["digest"] for run in alone + plain + rebalanced}) != 1:
        raise RuntimeError("quake's results depend on its ranks")

    def speed(name: str, runs: tuple[Any, ...]) -> Row:
        millions = [run["cell_updates_per_s_per_rank"] / 1e6 for run in runs]
        return Row(f"quake, {name}", "M updates/s/core", millions, [], at_least=TARGET_MILLIONS)

    return [
        speed("1 rank", alone),
        speed("1 rank, 256x256x96", large),
        speed(f"{RANKS} ranks, rebalanced", rebalanced),
        Row(
            f"quake, {RANKS} ranks, rebalanced",
            "s",
            [run["time_s"] for run in rebalanced],
            [run["time_s"] for run in plain],
            peer_name="even cuts",
        ),
    ]
