"""Records `rankle bench halo` on a GPU, checks the report, and times it beside plain runs.

`python3 -m benchmarks.gpu_recording RANKLE` needs a card, CUPTI and an MPI. MPIRUN names the
launcher. On the emulation it only checks the report.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, Tool
from benchmarks.halo import find_card
from benchmarks.rows import Row, format_table

TARGET_PERCENT = 3
SKIPPED_STATUS = 77
HALO = "bench halo --json --mode exchange --memory device --method staged --compute"
# Each iteration swaps both faces of three axes.
FACES = 6


class SkippedError(Exception):
    pass


def check(report: Any, iterations: int) -> None:
    """A recorder that stepped aside would look fast."""
    gpu = report.get("gpu")
    if missing := [text for text in report["warnings"] if "CUPTI was not found" in text]:
        raise SkippedError(missing[0])
    if not gpu or not gpu["devices"]:
        raise RuntimeError(f"the run has no GPU work: {report['warnings']}")
    counts = {region["name"]: region["count"] for region in report["regions"]}
    packs = counts.get("pack_face", 0) + counts.get("pack_face_wide", 0)
    parts = ("pack_s", "copy_s", "network_s", "unpack_s")
    facts = {
        "is complete": report["complete"] and gpu["dropped_records"] == 0,
        "has every kernel": counts.get("stencil", 0) >= iterations and packs >= FACES * iterations,
        "has pinned copies both ways": all(
            any(
                (it["direction"], it["pinned"]) == (way, True) and it["count"] >= FACES * iterations
                for it in gpu["copies"]
            )
            for way in ("to_host", "to_device")
        ),
        "splits an exchange": any(all(it[part] > 0 for part in parts) for it in gpu["exchanges"]),
    }
    for fact, holds in facts.items():
        if not holds:
            raise RuntimeError(f"it is not true that the report {fact}: {json.dumps(gpu)}")


def measure_card(bench: Bench) -> list[Row]:
    card = find_card(bench)
    launcher = os.environ.get("MPIRUN", "mpirun").split()
    if card is None or not launcher or not shutil.which(launcher[0]):
        raise SkippedError("recording GPU work needs a GPU and an MPI")
    is_emulated = "emulation" in card
    side, iterations = (8, 10) if is_emulated else (128, 1000)
    # One rank, since two on one card would take turns of milliseconds and hide the cost.
    job = [*launcher, "-n", "1", str(bench.rankle), *HALO.split()]
    job += [f"--size={side}", f"--iterations={iterations}"]

    def time_s(tool: Tool) -> float:
        if tool is Tool.NONE:
            return float(json.loads(bench.run(*job))["time_s"])
        shutil.rmtree(bench.trace(tool), ignore_errors=True)
        outcome = json.loads(bench.run(bench.rankle, "record", "-o", bench.trace(tool), "--", *job))
        check(bench.report(), iterations)
        return float(outcome["time_s"])

    if is_emulated:
        time_s(Tool.RANKLE)
        print("The report has the emulation's work. Only a real GPU can be timed.")
        return []
    times_s = bench.interleave(time_s, (Tool.NONE, Tool.RANKLE))
    pairs = zip(times_s[Tool.RANKLE], times_s[Tool.NONE], strict=True)
    slower = [100 * (recorded_s / plain_s - 1) for recorded_s, plain_s in pairs]
    name = f"recording the halo exchange of {side}^3, {card}"
    return [Row(name, "% slower", slower, [], times_s[Tool.NONE], at_most=TARGET_PERCENT)]


def measure(bench: Bench) -> list[Row]:
    try:
        return measure_card(bench)
    except SkippedError as error:
        print(f"SKIPPED: {error}", file=sys.stderr)
        return []


def main(rankle: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if rows := measure_card(Bench(rankle.resolve(), Path(folder), repeats=5)):
            print(format_table(rows))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]))
    except SkippedError as error:
        print(f"SKIPPED: {error}")
        sys.exit(SKIPPED_STATUS)
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.stderr)
    except RuntimeError as failure:
        sys.exit(f"error: {failure}")
