"""A report on other tools' traces, without the replay, against only reading them."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks.bench import SOURCES, Bench, Tool
from benchmarks.rows import Row

# An iteration of the halo is three calls on each of two ranks.
OTF2_ITERATIONS = 1_666_686
PYTHON_ITERATIONS = 42_000
PAJE_ITERATIONS = 168_000
PARAVER_MB = 500
LARGE_BYTES = 2_000_000_000
TARGET_MB = 512

OTF2_PRINT = ["otf2-print", "--silent"]
# Debian's own interpreter is the one that has its python3-otf2.
PYTHON_LOOP = [
    "/usr/bin/python3",
    "-c",
    "import otf2, sys\nwith otf2.reader.open(sys.argv[1]) as it:\n for _ in it.events: pass",
]
SIMGRID_PLATFORM = SOURCES.parent / "tests/programs/two_hosts.xml"


def size_bytes(path: Path) -> int:
    return sum(it.stat().st_size for it in [path, *path.rglob("*")] if it.is_file())


def report(bench: Bench, trace: Path) -> list[str | Path]:
    """The command, once it has been seen to read the whole trace."""
    command: list[str | Path] = [bench.rankle, "report", trace, "--json", "--no-replay"]
    figures = json.loads(bench.run(*command))
    if not figures["complete"] or not figures["iterations"]["count"]:
        raise RuntimeError(f"{trace.name} was not read whole: {figures['warnings']}")
    os.sync()
    return command


def beside(bench: Bench, name: str, trace: Path, peer: Sequence[str | Path], ratio: float) -> Row:
    commands = {Tool.RANKLE: report(bench, trace), Tool.NONE: peer}
    times_s = bench.interleave(lambda it: bench.time_and_peak(*commands[it])[0], list(commands))
    peer_name = "python3-otf2" if peer[0] == PYTHON_LOOP[0] else f"{peer[0]} {peer[1]}"
    ours, theirs = times_s.values()
    name = f"{name}, {size_bytes(trace) / 1e6:.0f} MB"
    return Row(name, "s", ours, theirs, ratio_at_most=ratio, peer_name=peer_name)


def rate(bench: Bench, name: str, trace: Path, at_least: float | None = None) -> Row:
    command, size_mb = report(bench, trace), size_bytes(trace) / 1e6
    rates = [size_mb / bench.time_and_peak(*command)[0] for _ in range(bench.repeats)]
    return Row(f"{name}, {size_mb:.0f} MB", "MB/s", rates, [], at_least=at_least)


def record(bench: Bench, tool: Tool, iterations: int) -> Path:
    bench.job(tool, [bench.build_mpi_calls(), "halo", str(iterations)])
    return bench.trace(tool)


def export(bench: Bench, to: str, name: str) -> Path:
    """The latest recording in another format, in a folder that holds nothing else."""
    folder = bench.folder / "export"
    shutil.rmtree(folder, ignore_errors=True)
    bench.run(bench.rankle, "export", bench.trace(Tool.RANKLE), "--to", to, "-o", folder / name)
    return folder


def simulate(bench: Bench) -> Path:
    bench.run("smpicc", "-O2", SOURCES / "mpi_calls.c", "-o", "simulated")
    launcher = ["smpirun", "-np", "2", "-platform", str(SIMGRID_PLATFORM)]
    tracing = ["-trace", "-trace-file", "simgrid.paje", "--cfg=tracing/smpi/display-sizes:yes"]
    bench.run(*launcher, *tracing, "./simulated", "halo", str(PAJE_ITERATIONS))
    return bench.folder / "simgrid.paje"


def extrae_style(bench: Bench, size_mb: int) -> Path:
    bench.run("cc", "-O2", SOURCES / "extrae_style.c", "-o", "extrae_style")
    bench.run("sh", "-c", f"./extrae_style 16 {size_mb} > extrae.prv")
    return bench.folder / "extrae.prv"


def measure(bench: Bench) -> list[Row]:
    paje = simulate(bench)
    rows = [beside(bench, "SimGrid's Pajé", paje, ["pj_dump", "-q", paje], 1 / 5)]
    record(bench, Tool.EZTRACE, OTF2_ITERATIONS)
    anchor = bench.otf2_anchor()
    rows.append(beside(bench, "EZTrace's OTF2", anchor.parent, [*OTF2_PRINT, anchor], 1.5))
    # python3-otf2 refuses EZTrace's definitions.
    for iterations, peer, ratio in [
        (PYTHON_ITERATIONS, PYTHON_LOOP, 1 / 100),
        (OTF2_ITERATIONS // 3, OTF2_PRINT, 1.5),
    ]:
        record(bench, Tool.RANKLE, iterations)
        otf2 = export(bench, "otf2", "a.otf2")
        rows.append(beside(bench, "exported OTF2", otf2, [*peer, otf2 / "a.otf2"], ratio))
    return [
        *rows,
        rate(bench, "Paraver in Extrae's style", extrae_style(bench, PARAVER_MB), 200),
        rate(bench, "exported Paraver", export(bench, "paraver", "a.prv"), 200),
        rate(bench, "exported Chrome JSON", export(bench, "perfetto", "a.json")),
        rate(bench, "exported CSV", export(bench, "csv", "a.csv")),
    ]


def peak(bench: Bench, name: str, trace: Path) -> Row:
    command = report(bench, trace)
    peaks_mb = [bench.time_and_peak(*command)[1] for _ in range(bench.repeats)]
    return Row(
        f"memory, {name}, {size_bytes(trace) / 1e9:.1f} GB", "MB", peaks_mb, [], at_most=TARGET_MB
    )


def measure_large(bench: Bench) -> list[Row]:
    prv = extrae_style(bench, LARGE_BYTES // 1_000_000)
    rows = [peak(bench, "Paraver in Extrae's style", prv)]
    prv.unlink()
    for name, to, file in [
        ("OTF2", "otf2", "a.otf2"),
        ("Paraver", "paraver", "a.prv"),
        ("Pajé", "paje", "a.paje"),
        ("Chrome JSON", "perfetto", "a.json"),
        ("Perfetto", "perfetto", "a.pftrace"),
        ("CSV", "csv", "a.csv"),
    ]:
        record(bench, Tool.RANKLE, PAJE_ITERATIONS)
        share = size_bytes(export(bench, to, file)) / LARGE_BYTES
        record(bench, Tool.RANKLE, round(1.02 * PAJE_ITERATIONS / share))
        rows.append(peak(bench, f"exported {name}", export(bench, to, file)))
    return rows
