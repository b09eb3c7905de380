"""Tests of traces in the Python package. The arguments name the classes to run.

`Recorded` needs a run of ring.c in `run`, its `report --json` in `report.json`, and its exported
`calls.csv`.
"""

import csv
import json
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pandas
import pyarrow.parquet
import rankle

LOADS = "rank,step,name,load\n0,1,=solve,3\n1,1,=solve,1\n0,2,=solve,1\n1,2,=solve,2\n"
EXAMPLE = Path(__file__).parents[2] / "examples/traces/summary.py"


def summary(path):
    done = subprocess.run([sys.executable, EXAMPLE, path], capture_output=True, text=True)
    return done.stdout + done.stderr


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def file(self, text, name="my tïmers.csv"):
        (self.folder / name).write_text(text)
        return self.folder / name


class Tables(InFolder):
    def test_figures_come_as_a_dict_and_as_tables(self):
        trace = rankle.open_trace(self.file(LOADS))
        self.assertEqual(trace.figures()["efficiency"]["load_balance"], 3.5 / 4)
        self.assertEqual(trace.figures("3:5")["load"]["useful_s"], [1, 2])
        self.assertEqual(trace.pandas("ranks").useful_s.tolist(), [4, 3])
        self.assertEqual(trace.pandas("ranks", window="3:5").useful_s.tolist(), [1, 2])
        self.assertEqual(
            trace.arrow("iterations", columns=["iteration", "norm_s", "heaviest_rank"]).to_pydict(),
            {"iteration": [0, 1], "norm_s": [2, 1.5], "heaviest_rank": [0, 1]},
        )
        self.assertEqual(trace.pandas("regions").name.tolist(), ["=solve"])
        findings = [it["id"] for it in trace.figures()["findings"]]
        self.assertIn("load-imbalance", findings)
        self.assertEqual(trace.pandas("findings").id.tolist(), findings)

    def test_a_region_is_one_row(self):
        calls = rankle.open_trace(self.file(LOADS), time_unit="ms").pandas()
        regions = calls[calls.kind == "region"][["rank", "name", "start_s", "end_s"]]
        self.assertEqual(
            regions.values.tolist(),
            [
                [0, "=solve", 0, 0.003],
                [0, "=solve", 0.003, 0.004],
                [1, "=solve", 0, 0.001],
                [1, "=solve", 0.003, 0.005],
            ],
        )
        self.assertEqual((calls["rank"].dtype, calls.peer.dtype), ("int64", "Int64"))

    def test_an_empty_table_has_its_columns(self):
        trace = rankle.open_trace(self.file(LOADS))
        for table, column in [("messages", "bytes"), ("samples", "stack"), ("call_sites", "call")]:
            self.assertEqual(trace.pandas(table)[column].tolist(), [])

    def test_gpus_and_exchanges(self):
        kernel = '{"ph": "X", "cat": "kernel", "name": "%s", "pid": 0, "ts": %d, "dur": %d}'
        events = f"[{kernel % ('step', 0, 3e6)}, {kernel % ('ncclKernel_AllReduce', 3e6, 1e6)}]"
        trace = rankle.open_trace(self.file(events, "a.json"))
        self.assertEqual(trace.pandas("gpus")[["kernel_s", "active_s"]].values.tolist(), [[3, 4]])
        self.assertEqual(trace.pandas("exchanges").network_s.tolist(), [1])

    def test_counters(self):
        header = "#Paraver (01/02/2024 at 10:00):9:1(1):1:1(1:1)\n1:1:1:1:1:0:9:1\n"
        path = self.file(header + "2:1:1:1:1:2:42000050:77\n2:1:1:1:1:4:42000050:5\n", "a.prv")
        counters = rankle.open_trace(path).pandas("counters")
        self.assertEqual(counters[["time_s", "value"]].values.tolist(), [[2e-6, 77], [4e-6, 5]])

    def test_parquet_from_pandas_is_read(self):
        epoch, path = pandas.Timestamp("2024-05-17"), self.folder / "timers.parquet"
        frame = pandas.DataFrame(
            {
                "Rank": pandas.array([0, 1, 1], "uint8"),
                "start": epoch + pandas.to_timedelta([0, 0, 2], "s"),
                "duration_ms": pandas.array([2500, 500, None], "Float32"),
                "name": pandas.Categorical(["solve", "solve", "lost"]),
                "shape": [[1, 2], [], None],
            }
        )
        frame.to_parquet(path, row_group_size=2)
        figures = rankle.open_trace(path).figures()
        self.assertEqual(figures["load"]["useful_s"], [2.5, 0.5])
        self.assertIn("row 3 of timers.parquet", figures["warnings"][0])
        frame.to_parquet(path, compression="gzip")
        with self.assertRaisesRegex(rankle.Error, "(?s)GZIP.*snappy"):
            rankle.open_trace(path)

    def test_mistakes_name_their_remedy(self):
        trace = rankle.open_trace(self.file(LOADS))
        for mistake, message in [
            (lambda: rankle.open_trace(self.folder / "none"), "cannot read .*none"),
            (lambda: rankle.open_trace(self.file("rank,start,end\n0,1,x\n")), "line 2"),
            (lambda: rankle.open_trace(self.file(LOADS), time_unit="h"), "s, ms, us or ns"),
            (lambda: rankle.open_trace("a\0b"), "null character"),
            (lambda: trace.figures("soon"), "START:END"),
            (lambda: trace.figures("9:10"), "the run ends at"),
            (lambda: trace.arrow("call"), "choose one of calls, messages"),
            (lambda: trace.arrow(columns=["start"]), "it has rank, thread, start_s"),
            (lambda: (trace.close(), trace.figures()), "closed"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(rankle.Error, message):
                mistake()

    def test_only_tables_need_other_packages(self):
        with mock.patch.dict(sys.modules, pyarrow=None, pandas=None):
            trace = rankle.open_trace(self.file(LOADS))
            self.assertEqual(trace.figures()["ranks"], 2)
            with self.assertRaisesRegex(ImportError, "pip install pyarrow pandas"):
                trace.pandas()

    def test_threads_share_a_trace(self):
        with rankle.open_trace(self.file(LOADS)) as trace, ThreadPoolExecutor(4) as pool:
            tables = list(pool.map(trace.arrow, ["calls"] * 8))
        self.assertTrue(tables[0].num_rows > 0 and all(it == tables[0] for it in tables))

    def test_the_example(self):
        self.assertRegex(summary(self.file(LOADS)), r"(?s)load balance 87.5%.*=solve +4 +7.0")


class Recorded(InFolder):
    def setUp(self):
        super().setUp()
        self.trace = rankle.open_trace("run")
        self.report = json.loads(Path("report.json").read_text())

    def test_the_figures_are_those_of_the_command(self):
        self.assertEqual(self.trace.figures(), self.report)

    def test_the_tables_sum_to_the_report(self):
        sums = self.trace.pandas().groupby("name")[["count", "time_s"]].sum()
        for name, totals in self.report["mpi"]["calls"].items():
            self.assertEqual(sums["count"][name], totals["count"])
            self.assertAlmostEqual(sums.time_s[name], totals["time_s"], 9)
        pairs = self.trace.pandas("messages").groupby(["sender", "receiver"]).bytes
        self.assertEqual(pairs.agg(["count", "sum"]).values.tolist(), [[20, 200], [10, 120]])
        self.assertRegex(summary("run"), r"(?s)Pairs with the most data.*0 +1 +200")

    def test_csv_and_parquet_hold_the_same(self):
        with Path("calls.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        for row, typed in zip(rows, self.trace.arrow().to_pylist(), strict=True):
            read = {name: type(typed[name])(text) if text else None for name, text in row.items()}
            self.assertEqual(read, typed)

    def test_tables_that_others_wrote_again_keep_the_figures(self):
        pyarrow.parquet.write_table(self.trace.arrow(), self.folder / "calls.parquet")
        self.trace.pandas().to_csv(self.folder / "calls.csv", sep=";", decimal=",")
        for name in ["calls.parquet", "calls.csv"]:
            figures = rankle.open_trace(self.folder / name).figures()
            for key in ["efficiency", "messages", "iterations", "waits"]:
                self.assertEqual(figures[key], self.report[key], f"{key} of {name}")


if __name__ == "__main__":
    unittest.main()
