"""`rankle bench halo`: packing beside the MPI's subarray datatype, and the GPU's kernels.

`python3 -m benchmarks.halo RANKLE` measures the kernels alone, and needs only a card.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.bench import RANKS, Bench
from benchmarks.rows import Row, format_table

MPIS = {"Open MPI": "mpirun.openmpi", "MPICH": "mpirun.mpich"}
STRIDED = ["--face", "x", "--size", "32,64,128,256"]
TARGET_RATIO = 0.5
# A face of 125 MiB, which no card's cache holds.
CONTIGUOUS = ["--memory", "device", "--face", "z", "--size", "256", "--ghost", "32"]
TARGET_PERCENT = 80
QUICK = ["--method", "staged", "--iterations", "1"]


def sweep(bench: Bench, launcher: list[str], *options: str) -> Any:
    return json.loads(bench.run(*launcher, bench.rankle, "bench", "halo", "--json", *options))


def measure_host(bench: Bench) -> list[Row]:
    rows = []
    for name, mpirun in MPIS.items():
        # The methods take turns within each run.
        times_us: dict[tuple[int, str], list[float]] = {}
        for _ in range(bench.repeats):
            for result in sweep(bench, [mpirun, "-n", str(RANKS)], *STRIDED)["results"]:
                case = (result["size"][0], result["method"])
                times_us.setdefault(case, []).append(1e6 * result["time"]["median_s"])
        rows += [
            Row(
                f"halo, x face of {cells}^3, {method}, {name}",
                "us",
                own_us,
                times_us[cells, "subarray"],
                ratio_at_most=TARGET_RATIO if method == "shared" else None,
                peer_name="subarray",
            )
            for (cells, method), own_us in times_us.items()
            if method != "subarray"
        ]
    return rows


def find_card(bench: Bench) -> Any:
    """Its name, or None."""
    try:
        return sweep(bench, [], "--memory", "device", "--size", "3", *QUICK)["gpu"]
    except subprocess.CalledProcessError as error:
        if "no CUDA GPU" not in error.stderr:
            raise
        return None


def measure_kernels(bench: Bench) -> list[Row]:
    """Nothing, with a word why, where there is no real card."""
    card = find_card(bench)
    if card is None or "emulation" in card:
        print("SKIPPED: the halo's kernels can be timed only on a real GPU", file=sys.stderr)
        return []
    runs = [sweep(bench, [], *CONTIGUOUS, *QUICK)["kernels"][0] for _ in range(bench.repeats)]
    return [
        Row(
            f"halo, {way} of a contiguous face, {card}",
            "% of device copy",
            [100 * run[f"{way}_bytes_per_s"] / run["copy_bytes_per_s"] for run in runs],
            [],
            at_least=TARGET_PERCENT,
        )
        for way in ("pack", "unpack")
    ]


def measure(bench: Bench) -> list[Row]:
    return measure_host(bench) + measure_kernels(bench)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        kernel_rows = measure_kernels(Bench(Path(sys.argv[1]).resolve(), Path.cwd(), repeats=3))
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.stderr)
    if not kernel_rows:
        sys.exit(77)
    print(format_table(kernel_rows))
