"""Runs one job plainly, under Rankle and under EZTrace."""

import enum
import json
import os
import platform
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

SOURCES = Path(__file__).resolve().parent
RANKS = 2
LIMIT_S = 1800
T = TypeVar("T")

# Times the launcher from inside `rankle record`, so that the report after the job is left out.
STOPWATCH = ["bash", "-c", 'a=$EPOCHREALTIME; "$@" && echo "$a $EPOCHREALTIME" >job-times', "bash"]


class Tool(enum.Enum):
    NONE = "plain"
    RANKLE = "rankle"
    EZTRACE = "eztrace"


TRACERS = (Tool.RANKLE, Tool.EZTRACE)


@dataclass(frozen=True)
class Job:
    stdout: str
    elapsed_s: float

    def number_after(self, label: str) -> float:
        match = re.search(re.escape(label) + r"([0-9.e+-]+)", self.stdout)
        if match is None:
            raise ValueError(f"no {label!r} in the job's output:\n{self.stdout}")
        return float(match[1])


@dataclass(frozen=True)
class Bench:
    """A scratch folder, which holds each tool's latest trace."""

    rankle: Path
    folder: Path
    repeats: int

    def run(self, *command: str | Path) -> str:
        settings = {
            "LC_ALL": "C",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "RANKLE_CACHE": str(self.folder / "cache"),
        }
        # `timeout` ends the whole process group, where subprocess would leave the ranks spinning.
        return subprocess.run(
            ["timeout", "--kill-after=5", str(LIMIT_S), *map(str, command)],
            cwd=self.folder,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    def build_mpi_calls(self) -> str:
        self.run("mpicc.openmpi", "-O2", "-g", SOURCES / "mpi_calls.c", "-o", "mpi_calls")
        return "./mpi_calls"

    def job(self, tool: Tool, program: Sequence[str], around_rank: Sequence[str] = ()) -> Job:
        trace = self.trace(tool)
        shutil.rmtree(trace, ignore_errors=True)
        # Otherwise one tool's trace is written back to disk during the next tool's run.
        os.sync()
        outer = [str(self.rankle), "record", "-o", str(trace), "--"] if tool is Tool.RANKLE else []
        inner = ["eztrace", "-t", "openmpi", "-o", str(trace)] if tool is Tool.EZTRACE else []
        launcher = ["mpirun.openmpi", "-n", str(RANKS)]
        stdout = self.run(*outer, *STOPWATCH, *launcher, *around_rank, *inner, *program)
        # A tracer that stepped aside would look fast.
        if tool is Tool.RANKLE and not self.report()["complete"]:
            raise RuntimeError(f"Rankle's run is incomplete: {self.report()['warnings']}")
        if tool is Tool.EZTRACE and len(self.event_files(tool)) < RANKS:
            raise RuntimeError(f"EZTrace left no trace of {program}")
        start_s, end_s = map(float, (self.folder / "job-times").read_text().split())
        return Job(stdout, end_s - start_s)

    def interleave(
        self, sample: Callable[[Tool], T], tools: Sequence[Tool] = tuple(Tool)
    ) -> dict[Tool, list[T]]:
        """Takes turns, each repeat starting with another tool, so that drift favours none."""
        samples: dict[Tool, list[T]] = {tool: [] for tool in tools}
        for repeat in range(self.repeats):
            first = repeat % len(tools)
            for tool in [*tools[first:], *tools[:first]]:
                samples[tool].append(sample(tool))
        return samples

    def time_and_peak(self, *command: str | Path) -> tuple[float, float]:
        """The seconds that a command takes, and its peak resident memory in MB."""
        start_s = time.perf_counter()
        self.run(*self.peak_meter(), *command)
        return time.perf_counter() - start_s, self.take_peak_mb()

    def peak_meter(self) -> list[str]:
        return ["/usr/bin/time", "--format=%M", "--append", "--output=peaks-kib"]

    def take_peak_mb(self) -> float:
        """The largest peak that `peak_meter` has seen since the last call."""
        path = self.folder / "peaks-kib"
        peaks_kib = [int(word) for word in path.read_text().split()]
        path.unlink()
        return max(peaks_kib) * 1024 / 1e6

    def trace(self, tool: Tool) -> Path:
        return self.folder / tool.value

    def event_files(self, tool: Tool) -> list[Path]:
        return list(self.trace(tool).rglob("rank-*.events" if tool is Tool.RANKLE else "*.evt"))

    def otf2_anchor(self) -> Path:
        return next(self.trace(Tool.EZTRACE).rglob("*.otf2"))

    def report(self) -> Any:
        return json.loads(self.run(self.rankle, "report", self.trace(Tool.RANKLE), "--json"))


def describe_machine(rankle: Path) -> dict[str, str]:
    def version(program: str | Path, option: str = "--version") -> str:
        done = subprocess.run([program, option], capture_output=True, text=True, check=False)
        return (done.stdout + done.stderr).strip().partition("\n")[0]

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores",
        "load at the start": f"{os.getloadavg()[0]:.2f}",
        "rankle": version(rankle),
        "eztrace": version("eztrace"),
        "zstd": version("zstd"),
        "borg": version("borg"),
        "restic": version("restic", "version"),
        "mpi": version("mpirun.openmpi"),
    }
