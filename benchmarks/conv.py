"""`rankle bench conv` beside OpenCV and oneDNN, and on a GPU beside a copy and cuDNN."""

import json
import os
import sys
from statistics import median

from benchmarks import conv_gpu
from benchmarks.bench import SOURCES, Bench
from benchmarks.conv_gpu import Case
from benchmarks.rows import Row

SINGLE_FILTER_SPEEDUP = 2.0
GENERAL_SHARE_OF_SPEED = 0.9
DURATION_S = 0.2
CASES = [
    Case(side=1024),
    Case(side=1024, filter_side=5),
    Case(side=1024, filter_side=7),
    Case(side=4096),
    Case(side=512, filters=16),
    Case(side=224, channels=3, filters=64),
    Case(side=56, channels=64, filters=64),
    Case(side=28, channels=128, filters=128),
    Case(side=14, channels=256, filters=256),
    Case(side=7, channels=512, filters=512),
    Case(side=56, channels=256, filters=64, filter_side=1),
    Case(side=64, channels=32, filters=32, filter_side=5),
]


def measure_case(bench: Bench, case: Case, threads: int) -> Row:
    ours = [bench.rankle, "bench", "conv", "--json", "--type=f32", f"--seconds={DURATION_S}"]
    sizes = [case.batch, case.channels, case.side, case.filters, case.filter_side]
    rankle_ms: list[float] = []
    peers_ms: dict[str, list[float]] = {}
    # In turns, so that drift favours none.
    for _ in range(bench.repeats):
        outcome = json.loads(bench.run(*map(str, ours), f"--threads={threads}", *case.options()))
        rankle_ms.append(outcome["results"][0]["time_s"] * 1e3)
        peers_s = json.loads(bench.run("./conv_peers", *map(str, [DURATION_S, threads, *sizes])))
        for peer, time_s in peers_s.items():
            peers_ms.setdefault(peer, []).append(time_s * 1e3)
    best = min(peers_ms, key=lambda peer: median(peers_ms[peer]))
    speed = SINGLE_FILTER_SPEEDUP if case.channels == case.filters == 1 else GENERAL_SHARE_OF_SPEED
    name = f"conv, {case}, {threads} {'thread' if threads == 1 else 'threads'}"
    return Row(name, "ms", rankle_ms, peers_ms[best], ratio_at_most=1 / speed, peer_name=best)


def measure_gpu(bench: Bench) -> list[Row]:
    try:
        rounds = [conv_gpu.figures(bench.rankle) for _ in range(bench.repeats)]
    except conv_gpu.NoGpuError as error:
        print(f"SKIPPED conv on a GPU: {error}", file=sys.stderr)
        return []
    return [
        Row(f"conv, GPU, {one[0].name}", one[0].unit, values, [], at_least=one[0].at_least)
        for one in zip(*rounds, strict=True)
        if (values := [figure.value for figure in one if figure.value is not None])
    ]


def measure(bench: Bench) -> list[Row]:
    compiler = ["c++", "-O2", "-fopenmp", "-I/usr/include/opencv4", "-o", "conv_peers"]
    bench.run(*compiler, SOURCES / "conv_peers.cpp", "-ldnnl", "-lopencv_imgproc", "-lopencv_core")
    counts = sorted({1, len(os.sched_getaffinity(0))})
    rows = [measure_case(bench, case, threads) for threads in counts for case in CASES]
    return rows + measure_gpu(bench)
