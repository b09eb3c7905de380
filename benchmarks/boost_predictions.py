"""`rankle predict --boost` beside the boosted runs that it predicts."""

from benchmarks.bench import SOURCES, Bench
from benchmarks.boost import SITES
from benchmarks.predictions import SLOW, Words, build, compare, predict, record, two_sites
from benchmarks.rows import Row

MAX_ERROR_PERCENT = 15
CALLS = "8"


def measure(bench: Bench) -> list[Row]:
    (bench.folder / "sites.toml").write_text(SITES)
    sites = ["--topology", "sites.toml"]
    program = build(bench, SOURCES / "collectives.c")
    rows = []
    with two_sites(bench, SLOW, 2) as launcher:
        bench.run(bench.rankle, "calibrate", "-o", "slow.toml", "--", *launcher)
        script = [word for word in launcher[: launcher.index("run")] if word != "TB_PPN=1"]
        for placement in ["block", "rr"]:
            for collective in ["bcast", "allreduce"]:
                words = ["run", "openmpi", placement, program, collective, str(1 << 20), CALLS]
                job: Words = [*script, *words]
                plain, boosted, described, recorded = [], [], [], []
                for _ in range(bench.repeats):
                    plain.append(record(bench, "run", job, *sites))
                    described.append(predict(bench, "run", "--boost", "--machine", "slow.toml"))
                    recorded.append(predict(bench, "run", "--boost"))
                    boosted.append(record(bench, "boosted", job, "--boost", *sites))
                name = f"{collective}, 1 MiB, {placement}"
                rows.append(Row(f"{name}, not boosted", "s", plain, []))
                for how, times_s in [("on the machine", described), ("as recorded", recorded)]:
                    rows += compare(f"{name}, {how}", "s", times_s, boosted, MAX_ERROR_PERCENT)
    return rows
