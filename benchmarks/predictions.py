"""Predictions beside the runs that they predict."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.applications import MELT
from benchmarks.bench import RANKS, SOURCES, Bench
from benchmarks.rows import Row

CHECKOUT = SOURCES.parent
LOCAL = ["mpirun.openmpi", "-n", str(RANKS)]
FAST = ["TB_DELAY_MS=0", "TB_RATE=none"]
SLOW = ["TB_DELAY_MS=5", "TB_RATE=50mbit"]
NARROW = ["TB_DELAY_MS=0", "TB_RATE=100mbit"]
# Without rendezvous, no message's clearance can queue behind the data that go its way.
EAGER = ["--mca", "btl_tcp_eager_limit", "1048576", "--mca", "btl_tcp_max_send_size", "1048576"]
# By mode: the largest gain in seconds, serialisation and transfer.
PLANTED = {"imbalance": (0.5, 1, 1), "moving": (0.5, 0.75, 1), "serial": (1, 0.5, 1)}
Words = Sequence[str | Path]


def ask(bench: Bench, *words: str | Path) -> Any:
    return json.loads(bench.run(bench.rankle, *words, "--json"))


def record(bench: Bench, name: str, job: Words, *options: str) -> float:
    """Gives the run time."""
    bench.run(bench.rankle, "record", "--force", *options, "-o", name, "--", *job)
    return float(ask(bench, "report", name, "--totals")["window"]["duration_s"])


def predict(bench: Bench, name: str, *options: str) -> float:
    return float(ask(bench, "predict", name, *options)["predicted_s"])


def compare(
    name: str, unit: str, predicted: list[float], measured: list[float], at_most: float | None
) -> list[Row]:
    """Both figures, and the error of the predicted median."""
    error = 100 * abs(median(predicted) / median(measured) - 1)
    return [
        Row(name, unit, predicted, measured, peer_name="measured"),
        Row(f"{name}, error", "%", [error], [], at_most=at_most),
    ]


def build(bench: Bench, source: Path) -> str:
    bench.run("mpicc.openmpi", "-O2", "-g", source, "-o", source.stem)
    return f"./{source.stem}"


def lammps(bench: Bench, steps: int) -> Words:
    script = re.sub(r"(?m)^run\s+\d+", f"run {steps}", MELT.read_text())
    (bench.folder / f"in.melt-{steps}").write_text(script)
    return ["lmp", "-in", f"in.melt-{steps}", "-log", "none"]


@contextmanager
def two_sites(bench: Bench, link: list[str], nodes_per_site: int = 1) -> Iterator[Words]:
    """Gives the launcher of a test bed with one rank on each node."""
    # Outside the scratch folder, whose long path would not fit in the address of a socket.
    with tempfile.TemporaryDirectory() as folder:
        settings = [f"TB_DIR={folder}/hosts", f"TB_NODES={nodes_per_site}", "TB_PPN=1"]
        script: Words = ["env", *settings, *link, "TB_TIMEOUT=200", CHECKOUT / "tests/testbed.sh"]
        bench.run(*script, "up")
        try:
            yield [*script, "run", "openmpi", "block"]
        finally:
            bench.run(*script, "down")


def on_this_machine(bench: Bench) -> list[Row]:
    bench.run(bench.rankle, "calibrate", "-o", "here.toml", "--", *LOCAL)
    quake: Words = [bench.rankle, "bench", "quake"]
    rows = []
    for name, program in [("LAMMPS", lammps(bench, 2500)), ("quake", quake)]:
        measured, predicted = [], []
        for _ in range(bench.repeats):
            measured.append(record(bench, "run", [*LOCAL, *program]))
            predicted.append(predict(bench, "run", "--machine", "here.toml"))
        errors = [100 * abs(a / b - 1) for a, b in zip(predicted, measured, strict=True)]
        rows.append(Row(f"calibrated, {name}", "s", predicted, measured, peer_name="measured"))
        rows.append(Row(f"calibrated, {name}, error", "%", errors, [], at_most=2))
    return rows


def rebalancing(bench: Bench) -> list[Row]:
    """Gains are shares of the run, since the machine's speed drifts between runs."""
    quake: Words = [*LOCAL, bench.rankle, "bench", "quake"]
    found, even, real, made = [], [], [], []
    for _ in range(3 * bench.repeats):
        before_s = record(bench, "run", quake)
        after_s = record(bench, "after", [*quake, "--rebalance"])
        findings = ask(bench, "report", "run")["findings"]
        gains = [it["gain_s"] for it in findings if it["id"] == "load-imbalance"]
        found.append(100 * sum(gains) / before_s)
        even.append(100 * (1 - predict(bench, "run", "--balance") / before_s))
        real.append(100 * (1 - after_s / before_s))
        made.append(even[-1] - 100 * (after_s - predict(bench, "after", "--balance")) / before_s)
    return [
        *compare("rebalancing quake, the finding's gain", "% of run", found, real, 15),
        *compare("rebalancing quake, --balance", "% of run", even, real, None),
        *compare("rebalancing quake, less what is left", "% of run", made, real, None),
    ]


def on_a_slow_link(bench: Bench) -> list[Row]:
    solver = [build(bench, SOURCES / "solver.c"), "25"]
    quake: Words = [bench.rankle, "bench", "quake", "--steps"]
    quakes: dict[str, Words] = {f"quake, {it} steps": [*quake, it] for it in ["50", "200"]}
    long_quake: dict[str, Words] = {"quake, 200 steps": [*quake, "200"]}
    no_delay = ["TB_DELAY_MS=0", SLOW[1]]
    cases: list[tuple[str, list[str], int, list[str], dict[str, Words]]] = [
        ("slow link", SLOW, 1, [], {"LAMMPS": lammps(bench, 100), **quakes, "solver": solver}),
        ("slow link", SLOW, 2, [], {"solver": solver}),
        ("no delay", no_delay, 1, [], long_quake),
        ("slow link, eager", SLOW, 1, EAGER, long_quake),
        ("no delay, eager", no_delay, 1, EAGER, long_quake),
    ]
    rows = []
    for link_name, link, nodes, options, programs in cases:
        with two_sites(bench, FAST, nodes) as fast, two_sites(bench, link, nodes) as slow:
            bench.run(bench.rankle, "calibrate", "-o", "slow.toml", "--", *slow, *options)
            for name, program in programs.items():
                recorded, predicted, measured = [], [], []
                for _ in range(bench.repeats):
                    recorded.append(record(bench, "run", [*fast, *options, *program]))
                    predicted.append(predict(bench, "run", "--machine", "slow.toml"))
                    measured.append(record(bench, "slow", [*slow, *options, *program]))
                title = f"{name} on {2 * nodes} hosts"
                rows.append(Row(f"fast link, {title}", "s", recorded, []))
                rows += compare(f"{link_name}, {title}", "s", predicted, measured, 10)
    return rows


def overlapping(bench: Bench) -> list[Row]:
    program = build(bench, CHECKOUT / "examples/overlap.c")
    times_s: dict[str, list[float]] = {}
    with two_sites(bench, NARROW) as launcher:
        bench.run(bench.rankle, "calibrate", "-o", "narrow.toml", "--", *launcher)
        for _ in range(bench.repeats):
            for mode in ["packed", "steady", "by-hand"]:
                watch = [] if mode == "by-hand" else ["--buffers"]
                time_s = record(bench, mode, [*launcher, program, mode], *watch)
                times_s.setdefault(mode, []).append(time_s)
                for pattern in ["measured", "ideal"] if watch else []:
                    time_s = predict(bench, mode, "--machine", "narrow.toml", "--overlap", pattern)
                    times_s.setdefault(f"{mode} {pattern}", []).append(time_s)
    packed, steady, by_hand = (times_s[it] for it in ["packed", "steady", "by-hand"])
    return [
        *compare("overlap, packed, as measured", "s", times_s["packed measured"], packed, None),
        Row("overlap, packed, ideal", "s", times_s["packed ideal"], []),
        Row("overlap, steady, before", "s", steady, []),
        *compare("overlap, steady, as measured", "s", times_s["steady measured"], by_hand, None),
        Row("overlap, steady, ideal", "s", times_s["steady ideal"], []),
    ]


def planted(bench: Bench) -> list[Row]:
    program, rows = build(bench, CHECKOUT / "examples/planted.c"), []
    for mode, (gain_s, serialisation, transfer) in PLANTED.items():
        reports = []
        for _ in range(bench.repeats):
            record(bench, "run", [*LOCAL, program, mode])
            reports.append(ask(bench, "report", "run"))
        gains_s = [it["findings"][0]["gain_s"] for it in reports]
        rows.append(Row(f"planted {mode}, gain", "s", gains_s, [gain_s], peer_name="planted"))
        for key, value in [("serialisation", serialisation), ("transfer", transfer)]:
            found = [it["efficiency"][key] for it in reports]
            rows.append(Row(f"planted {mode}, {key}", "", found, [value], peer_name="planted"))
    return rows


def epoch(bench: Bench) -> list[Row]:
    """Needs the traces of RANKLE_TRACE_CORPUS."""
    if "RANKLE_TRACE_CORPUS" not in os.environ:
        print("skipped: EPOCH, since RANKLE_TRACE_CORPUS is not set")
        return []
    corpus = Path(os.environ["RANKLE_TRACE_CORPUS"]).resolve()
    runs = [corpus / f"paraver/epoch-{ranks}" for ranks in (1, 2, 4, 8)]
    known = [json.loads((run / "expected.json").read_text())["published"] for run in runs]

    def beside(name: str, found: float, published: float, at_most: float) -> list[Row]:
        return [
            Row(name, "‰", [1000 * found], [1000 * published], peer_name="published"),
            Row(f"{name}, error", "", [abs(found - published)], [], at_most=at_most),
        ]

    rows = []
    for run, published in zip(runs, known, strict=True):
        efficiency = ask(bench, "report", run, "--window", "whole")["efficiency"]
        for key in ["serialisation", "transfer"]:
            rows += beside(f"{run.name}, {key}", efficiency[key], published[key], 0.003)
    [at_8] = ask(bench, "scale", *runs[:3], "--ranks", "8", "--window", "whole")["predictions"]
    real, (low, high) = known[3]["parallel_efficiency"], at_8["parallel_efficiency_interval"]
    return [
        *rows,
        *beside("epoch-8 from 1, 2 and 4", at_8["parallel_efficiency"], real, 0.03),
        Row("epoch-8, within the interval by", "", [min(real - low, high - real)], [], at_least=0),
    ]


def measure(bench: Bench) -> list[Row]:
    return [*on_this_machine(bench), *rebalancing(bench), *planted(bench), *epoch(bench)]


def measure_networks(bench: Bench) -> list[Row]:
    return [*on_a_slow_link(bench), *overlapping(bench)]
