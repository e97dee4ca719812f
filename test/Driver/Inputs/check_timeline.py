"""Checks that no track's slices overlap, and prints the matrix units' busy cycles."""

import json
import sys
from pathlib import Path

names: dict[int, str] = {}
ends: dict[int, int] = {}
busy = 0
for event in json.loads(Path(sys.argv[1]).read_text())["traceEvents"]:
    track = event["tid"]
    if event["name"] == "process_name":
        print(event["args"]["name"])
    elif event["name"] == "thread_name":
        names[track] = event["args"]["name"]
    else:
        assert event["ts"] >= ends.get(track, 0) and event["dur"] > 0, event
        ends[track] = event["ts"] + event["dur"]
        busy += event["dur"] if names[track].endswith("matrix unit") else 0
assert ends.keys() == names.keys()
print("matrix unit:", busy)
