"""Reads --json from standard input, and prints the named keys of each object."""

import json
import sys

for line in sys.stdin:
    row = json.loads(line)
    assert {"problem", "target", "device", "status", "compile_ms"} <= row.keys(), row
    assert "time_us" not in row, row
    print(" | ".join(str(row.get(key)) for key in sys.argv[1:]))
