"""other_readers.py EXPORT CALLS.json

Reads an export of ring.c without Rankle, and compares it with the report's `mpi.calls`.
"""

import collections
import csv
import json
import subprocess
import sys
from pathlib import Path

# Each reader gives ("call", name, seconds) and ("message", bytes or None).


def read_otf2(path):
    import otf2

    entered = collections.defaultdict(list)
    with otf2.reader.open(str(path)) as trace:
        for location, event in trace.events:
            if isinstance(event, otf2.events.Enter):
                entered[location].append(event.time)
            elif isinstance(event, otf2.events.Leave):
                ticks = event.time - entered[location].pop()
                yield "call", event.region.name, ticks / trace.timer_resolution
            elif isinstance(event, (otf2.events.MpiRecv, otf2.events.MpiIrecv)):
                yield "message", event.msg_length


def read_paje(path):
    dump = subprocess.run(["pj_dump", "-u", "-l", "9", path], capture_output=True, check=True)
    for row in csv.reader(dump.stdout.decode().splitlines(), skipinitialspace=True):
        if row[0] == "State":
            yield "call", row[7], float(row[5])
        elif row[0] == "Link":
            yield "message", int(row[10])


def read_prv(path):
    """No package has a reader, so this one follows the format's description."""
    names, entered, last_ns = {}, {}, 0
    for line in path.with_suffix(".pcf").read_text().splitlines():
        if len(words := line.split()) == 2 and words[1].startswith("MPI_"):
            names[int(words[0])] = words[1]
    for line in path.read_text().splitlines():
        if line[0] in "#c":
            continue
        kind, _, _, task, _, time_ns, *rest = map(int, line.split(":"))
        assert time_ns >= last_ns, "Paraver needs its records in the order of time"
        last_ns = time_ns
        if kind == 3:
            yield "message", rest[-2]
        elif kind == 2 and 50000001 <= rest[0] <= 50000005 and rest[1]:
            entered[task] = names[rest[1]], time_ns
        elif kind == 2 and 50000001 <= rest[0] <= 50000005:
            yield "call", entered[task][0], (time_ns - entered.pop(task)[1]) / 1e9


def read_pftrace(path):
    from google.protobuf.unknown_fields import UnknownFieldSet
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    names, entered, flows = {}, {}, set()
    for packet in Trace.FromString(path.read_bytes()).packet:
        event, track = packet.track_event, packet.track_descriptor
        for part in [packet, event, track, packet.interned_data, *event.debug_annotations]:
            assert not list(UnknownFieldSet(part)), part
        names |= {it.iid: it.name for it in packet.interned_data.event_names}
        flows |= set(event.flow_ids)
        if packet.HasField("track_descriptor"):
            entered[track.uuid] = []
        elif event.type == TrackEvent.TYPE_SLICE_BEGIN:
            entered[event.track_uuid].append((names[event.name_iid], packet.timestamp))
        elif event.type == TrackEvent.TYPE_SLICE_END:
            name, start_ns = entered[event.track_uuid].pop()
            yield "call", name, (packet.timestamp - start_ns) / 1e9
        for flow in event.terminating_flow_ids:
            flows.remove(flow)
            yield "message", None


def read_json(path):
    for event in json.loads(path.read_text())["traceEvents"]:
        if event["ph"] == "X":
            yield "call", event["name"], event["dur"] / 1e6
        elif event["ph"] == "f":
            yield "message", None


def from_table(table):
    for row in table.to_pylist():
        yield "call", row["name"], row["time_s"]
        if row["name"] in ("MPI_Send", "MPI_Isend"):
            yield "message", row["bytes"]


def read_parquet(path):
    import pyarrow.parquet

    return from_table(pyarrow.parquet.read_table(path))


def read_csv(path):
    import pyarrow.csv

    return from_table(pyarrow.csv.read_csv(path))


export, expected = Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())
rows = list(globals()[f"read_{export.suffix[1:]}"](export))
for name, totals in expected.items():
    times_s = [row[2] for row in rows if row[:2] == ("call", name)]
    assert len(times_s) == totals["count"], (name, times_s)
    assert abs(sum(times_s) - totals["time_s"]) < 1e-7, (name, times_s, totals)
sizes = [row[1] for row in rows if row[0] == "message"]
assert len(sizes) == 30 and (None in sizes or sum(sizes) == 320), sizes
