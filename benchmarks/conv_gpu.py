"""conv_gpu.py RANKLE [--small]

Times `rankle bench conv` on the first GPU beside a copy within the card and, through PyTorch,
beside cuDNN. Prints each figure with its target. It needs no other file, so that it can travel to
a machine with a card. The status is 77 if there is no GPU. `--small` only tries the steps out.
"""

import importlib
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

SHARE_OF_COPY_BANDWIDTH = 0.8
SPEEDUP_OVER_CUDNN = 2.0
DURATION_S = 0.2
NO_GPU_STATUS = 77


class NoGpuError(Exception):
    pass


@dataclass(frozen=True)
class Case:
    """Square images and filters, padded to keep their size."""

    side: int
    channels: int = 1
    filters: int = 1
    filter_side: int = 3
    batch: int = 1

    def options(self) -> list[str]:
        images = [f"--size={self.side}", f"--channels={self.channels}", f"--batch={self.batch}"]
        return [*images, f"--filters={self.filters}", f"--filter-size={self.filter_side}"]

    def __str__(self) -> str:
        batch = f"{self.batch} of " if self.batch > 1 else ""
        sides = f"{batch}{self.side}x{self.side}, {self.filter_side}x{self.filter_side}"
        return f"{sides}, {self.channels} to {self.filters}"


# With one channel, the arrays are far larger than any card's cache.
CASES = [
    Case(side=16384),
    Case(side=16384, filter_side=5),
    Case(side=4096, filters=16),
    Case(side=56, channels=64, filters=64, batch=64),
    Case(side=224, channels=3, filters=64, batch=16),
]


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    # None where it could not be measured.
    value: float | None
    at_least: float | None = None

    def __str__(self) -> str:
        text = f"{self.name:<56}"
        if self.value is None:
            return f"{text}SKIPPED: it needs PyTorch with CUDA and cuDNN"
        text += f"{self.value:8.3f} {self.unit:<6}"
        if self.at_least is not None:
            text += (
                f"target {self.at_least:g}: {'met' if self.value >= self.at_least else 'MISSED'}"
            )
        return text.rstrip()


@cache
def torch_with_cudnn() -> Any:
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return None
    if not (torch.cuda.is_available() and torch.backends.cudnn.is_available()):
        return None
    # It tries its algorithms and keeps the fastest. For f32 that may round to TF32, by default.
    torch.backends.cudnn.benchmark = True
    return torch


def cudnn_time_s(case: Case, element: str) -> float | None:
    """The better of the two layouts, by the wall clock around a synchronisation, as ours is."""
    torch = torch_with_cudnn()
    if torch is None:
        return None
    kind = {"device": "cuda", "dtype": {"f32": torch.float32, "f16": torch.float16}[element]}
    arrays = [
        torch.rand(case.batch, case.channels, case.side, case.side, **kind),
        torch.rand(case.filters, case.channels, case.filter_side, case.filter_side, **kind),
    ]

    def time_s(calls: int) -> float:
        torch.cuda.synchronize()
        start_s = time.perf_counter()
        for _ in range(calls):
            torch.nn.functional.conv2d(*arrays, padding=case.filter_side // 2)
        torch.cuda.synchronize()
        return (time.perf_counter() - start_s) / calls

    medians_s = []
    for layout in (torch.contiguous_format, torch.channels_last):
        arrays = [array.contiguous(memory_format=layout) for array in arrays]
        time_s(1)
        calls = max(1, round(DURATION_S / 5 / time_s(1)))
        medians_s.append(median(time_s(calls) for _ in range(5)))
    # Rankle runs next, in another process.
    arrays.clear()
    torch.cuda.empty_cache()
    return min(medians_s)


def rankle_results(rankle: Path, case: Case, duration_s: float) -> Any:
    command = [str(rankle.resolve()), "bench", "conv", "--device=gpu", "--json", *case.options()]
    command.append(f"--seconds={duration_s}")
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if "no CUDA GPU" in done.stderr:
        raise NoGpuError(done.stderr.splitlines()[0].removeprefix("error: "))
    if done.returncode != 0:
        raise subprocess.CalledProcessError(done.returncode, command, "", done.stdout + done.stderr)
    return json.loads(done.stdout)["results"]


def figures_of(case: Case, result: Any, is_judged: bool) -> list[Figure]:
    name, time_s = f"{case}, {result['type']}", result["time_s"]
    found = [Figure(f"{name}: time", "ms", time_s * 1e3)]
    if case.channels == 1:
        share = result["bandwidth_bytes_per_s"] / result["copy_bandwidth_bytes_per_s"]
        target = SHARE_OF_COPY_BANDWIDTH if is_judged else None
        found.append(Figure(f"{name}: bandwidth over a copy's", "times", share, target))
    if result["unmatched_time_s"] is not None:
        gain = result["unmatched_time_s"] / time_s
        found.append(Figure(f"{name}: the bank model's gain", "times", gain))
    # PyTorch has no convolution of i8 on a GPU.
    if result["type"] != "i8":
        cudnn_s = cudnn_time_s(case, result["type"])
        speedup = None if cudnn_s is None else cudnn_s / time_s
        target = SPEEDUP_OVER_CUDNN if is_judged and case.channels == 1 else None
        found.append(Figure(f"{name}: speed over cuDNN's", "times", speedup, target))
    return found


def figures(rankle: Path, is_small: bool = False) -> list[Figure]:
    cases = [Case(side=40), Case(side=9, channels=2)] if is_small else CASES
    return [
        figure
        for case in cases
        for result in rankle_results(rankle, case, 0 if is_small else DURATION_S)
        for figure in figures_of(case, result, is_judged=not is_small)
    ]


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--small"]):
        sys.exit(f"usage: {__doc__}")
    try:
        print(*figures(Path(sys.argv[1]), is_small=len(sys.argv) > 2), sep="\n")
    except NoGpuError as error:
        print(f"SKIPPED: {error}")
        sys.exit(NO_GPU_STATUS)
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: {error}\n{error.stderr}")
