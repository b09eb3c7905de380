"""python summary.py TRACE

Says where a trace's time goes, from its figures and from its tables. It needs pandas and pyarrow.
"""

import sys

import rankle

if len(sys.argv) != 2:
    sys.exit(__doc__)

try:
    trace = rankle.open_trace(sys.argv[1])
except rankle.Error as error:
    sys.exit(f"error: {error}")

with trace:
    figures = trace.figures()
    calls = trace.pandas("calls", columns=["rank", "name", "count", "time_s"])
    messages = trace.pandas("messages", columns=["sender", "receiver", "bytes"])
    iterations = trace.pandas("iterations")

for warning in figures["warnings"]:
    print(f"warning: {warning}", file=sys.stderr)

if (balance := figures["efficiency"]["load_balance"]) is not None:
    print(f"{figures['ranks']} ranks, load balance {balance:.1%}\n")

by_name = calls.groupby("name")[["count", "time_s"]].sum()
print("Calls and regions with the most time:", by_name.nlargest(5, "time_s"), sep="\n")

if not messages.empty:
    by_pair = messages.groupby(["sender", "receiver"])[["bytes"]].sum()
    print("\nPairs with the most data:", by_pair.nlargest(5, "bytes"), sep="\n")

if not iterations.empty:
    worst = iterations.set_index("iteration").nlargest(3, "imbalance_time_s")
    print("\nThe least even iterations:", worst[["imbalance_time_s", "heaviest_rank"]], sep="\n")
