"""Collectives with and without `rankle boost`."""

import shutil
from collections.abc import Mapping
from statistics import median

from benchmarks.bench import RANKS, SOURCES, Bench, Job
from benchmarks.predictions import SLOW, Words, build, lammps, two_sites
from benchmarks.rows import Row

MPIS = {"Open MPI": "openmpi", "MPICH": "mpich"}
ALL = (
    "barrier,bcast,reduce,allreduce,gather,gatherv,scatter,scatterv,"
    "allgather,allgatherv,alltoall,reduce_scatter"
)
SIZES_BYTES = [8, 128, 2 << 10, 16 << 10, 64 << 10, 512 << 10, 4 << 20, 32 << 20]
HEADLINE_BYTES = [8, 64 << 10, 4 << 20]
NO_SLOWER = 1.05
SITES = 'levels = ["site"]\n[hosts]\n"s0n*" = ["west"]\n"s1n*" = ["east"]\n'

# By the name of a job, and then by collective and size.
Times = dict[str, dict[tuple[str, int], list[float]]]


def take_turns(bench: Bench, jobs: Mapping[str, Words]) -> dict[str, list[str]]:
    """Each job's outputs. Each repeat starts with another job, so that drift favours none."""
    names = list(jobs)
    outputs: dict[str, list[str]] = {name: [] for name in names}
    for repeat in range(bench.repeats):
        first = repeat % len(names)
        for name in [*names[first:], *names[:first]]:
            outputs[name].append(bench.run(*jobs[name]))
    return outputs


def times_us(bench: Bench, jobs: Mapping[str, Words]) -> Times:
    times: Times = {name: {} for name in jobs}
    for name, outputs in take_turns(bench, jobs).items():
        for line in "".join(outputs).splitlines():
            collective, size_bytes, mean = line.split()
            samples = times[name].setdefault((collective, int(size_bytes)), [])
            samples.append(float(mean.removeprefix("mean_us=")))
    return times


def both_ways(bench: Bench, job: Words) -> dict[str, Words]:
    return {"plain": job, "boosted": [bench.rankle, "boost", "--", *job]}


def measure_one_node(bench: Bench) -> list[Row]:
    rows = []
    for mpi, suffix in MPIS.items():
        bench.run(f"mpicc.{suffix}", "-O2", SOURCES / "collectives.c", "-o", "collectives")
        launcher = [f"mpirun.{suffix}", "--bind-to", "core", "-n", str(RANKS)]
        sizes = ",".join(map(str, SIZES_BYTES))
        times = times_us(bench, both_ways(bench, [*launcher, "./collectives", ALL, sizes, "20ms"]))
        for (collective, size_bytes), plain in times["plain"].items():
            is_headline = collective in ["bcast", "allreduce"] and size_bytes in HEADLINE_BYTES
            name = f"{collective}, {size_bytes} B"
            boosted = times["boosted"][collective, size_bytes]
            target = 0.5 if is_headline else NO_SLOWER
            rows.append(Row(name, "µs", boosted, plain, ratio_at_most=target, peer_name=mpi))
    return rows


def measure_two_sites(bench: Bench) -> list[Row]:
    (bench.folder / "sites.toml").write_text(SITES)
    boost: Words = [bench.rankle, "boost", "--topology", "sites.toml", "--"]
    program = build(bench, SOURCES / "collectives.c")
    large = [program, "bcast,allreduce", str(1 << 20), "4"]
    small = [program, ALL, "64,65536", "8"]
    rows = []
    with two_sites(bench, SLOW, 2) as launcher:
        script = [word for word in launcher[: launcher.index("run")] if word != "TB_PPN=1"]
        placed = {it: [*script, "run", "openmpi", it] for it in ["block", "rr"]}
        jobs: dict[str, Words] = {}
        for placement, words in placed.items():
            jobs[f"plain {placement}"] = [*words, *large]
            jobs[f"han {placement}"] = [*words, "--mca", "coll_han_priority", "100", *large]
            jobs[f"boosted {placement}"] = [*boost, *words, *large]
        times = times_us(bench, jobs)
        for case in times["plain rr"]:
            ours, plain, han = (
                max((times[f"{way} {it}"][case] for it in placed), key=median)
                for way in ["boosted", "plain", "han"]
            )
            name = f"{case[0]}, 1 MiB, two sites, worst placement"
            rows.append(Row(name, "µs", ours, plain, ratio_at_most=1 / 3.5, peer_name="Open MPI"))
            rows.append(Row(name, "µs", ours, han, ratio_at_most=0.5, peer_name="han"))
        for placement, words in placed.items():
            job = [*words, *small]
            times = times_us(bench, {"plain": job, "boosted": [*boost, *job]})
            for case, plain in times["plain"].items():
                name, ours = (
                    f"{case[0]}, {case[1]} B, two sites, {placement}",
                    times["boosted"][case],
                )
                rows.append(
                    Row(name, "µs", ours, plain, ratio_at_most=NO_SLOWER, peer_name="Open MPI")
                )
    return rows


def measure_programs(bench: Bench) -> list[Row]:
    shutil.copy(SOURCES / "hpccinf.txt", bench.folder)
    stopwatch = [
        "bash",
        "-c",
        'a=$EPOCHREALTIME; "$@" && echo "began $a ended $EPOCHREALTIME"',
        "-",
    ]
    rows = []
    programs: dict[str, Words] = {"LAMMPS": lammps(bench, 2500), "hpcc": ["hpcc"]}
    for name, program in programs.items():
        jobs = both_ways(bench, ["mpirun.openmpi", "-n", str(RANKS), *program])
        outputs = take_turns(bench, {way: [*stopwatch, *job] for way, job in jobs.items()})
        boosted, plain = (
            [
                Job(it, 0).number_after("ended ") - Job(it, 0).number_after("began ")
                for it in outputs[way]
            ]
            for way in ["boosted", "plain"]
        )
        rows.append(
            Row(
                f"{name}, whole job",
                "s",
                boosted,
                plain,
                ratio_at_most=NO_SLOWER,
                peer_name="plain",
            )
        )
    if (bench.folder / "hpccoutf.txt").read_text().count("Success=1") != 2 * bench.repeats:
        raise RuntimeError("hpcc failed its own checks")
    return rows
