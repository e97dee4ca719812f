"""Prints fields such as launches.0.vgprs of each object on standard input."""

import json
import sys
from typing import Any


def field(value: Any, path: str) -> str:
    for key in path.split("."):
        value = value[int(key)] if key.isdigit() else value.get(key)
    return str(value)


for line in sys.stdin:
    row = json.loads(line)
    assert {"problem", "target", "device", "status", "compile_ms"} <= row.keys(), row
    assert row["device"] != "sim" or "time_us" not in row, row
    print(" | ".join(field(row, path) for path in sys.argv[1:]))
