"""Exchanges between neighbours on two emulated sites: by each method, and beside hypre's."""

import json

from benchmarks.bench import Bench
from benchmarks.predictions import CHECKOUT, SLOW, two_sites
from benchmarks.rows import Row

SITES = 'levels = ["site"]\n[hosts]\n"s0n*" = ["west"]\n"s1n*" = ["east"]\n'
LINK = "50 Mbit/s, 5 ms"
METHODS = ("standard", "aggregated", "deduplicated", "auto")
# With 16,384 rows, each of the 8 ranks has 16 KiB.
PROBLEMS = (("shared", 16_384), ("shared", 64), ("random", 16_384), ("stencil", 32_768))
HIERARCHY_SIDE = 724


def launcher_of(bench: Bench, testbed: list[str]) -> list[str]:
    """Two ranks on each node, which know their sites."""
    (bench.folder / "sites.toml").write_text(SITES)
    words = ["TB_PPN=2" if word == "TB_PPN=1" else word for word in testbed]
    return [*words, "-x", f"RANKLE_TOPOLOGY={bench.folder}/sites.toml"]


def products(bench: Bench, launcher: list[str], problem: str, rows: int) -> list[Row]:
    command = [*launcher, str(bench.rankle), "bench", "spmv", "--json", f"--generate={problem}"]
    times_ms: dict[str, list[float]] = {method: [] for method in METHODS}
    for _ in range(bench.repeats):
        for method in METHODS:
            outcome = json.loads(bench.run(*command, f"--size={rows}", f"--method={method}"))
            times_ms[method].append(1e3 * outcome["time_s"])
    targets = {"auto": 1.05, "deduplicated": 1 / 3 if (problem, rows) == PROBLEMS[0] else None}
    return [
        Row(
            f"{problem}, {rows} rows, {method} ({LINK})",
            "ms",
            times_ms[method],
            times_ms["standard"],
            ratio_at_most=targets.get(method),
            peer_name="standard",
        )
        for method in METHODS[1:]
    ]


def hierarchy(bench: Bench, launcher: list[str]) -> list[Row]:
    flags = bench.run(bench.rankle, "flags", "--c").split()
    source, hypre = CHECKOUT / "examples/boomeramg.c", ["-I/usr/include/hypre", "-lHYPRE", "-lm"]
    bench.run("mpicc.openmpi", "-O2", source, *flags, *hypre, "-o", "boomeramg")
    times_ms: dict[str, list[float]] = {}
    for _ in range(bench.repeats):
        lines = bench.run(*launcher, "./boomeramg", str(HIERARCHY_SIDE), "4").splitlines()
        for way, total_us in zip(lines[1].split()[2:], lines[-2].split()[1:], strict=True):
            times_ms.setdefault(way, []).append(float(total_us) / 1e3)
    return [
        Row(
            f"all levels of BoomerAMG, {method} ({LINK})",
            "ms",
            times_ms[method],
            times_ms["hypre"],
            ratio_at_most=1 / 1.32 if method == "auto" else None,
            peer_name="hypre",
        )
        for method in METHODS
    ]


def measure(bench: Bench) -> list[Row]:
    with two_sites(bench, SLOW, 2) as testbed:
        launcher = launcher_of(bench, [str(word) for word in testbed])
        rows = [row for problem in PROBLEMS for row in products(bench, launcher, *problem)]
        return rows + hierarchy(bench, launcher)
