"""Checks the main loops in `gemcut inspect --json` on standard input.

Each argument is TARGET=LIMIT, the most overhead of that target's first launch.
No main loop may divide or have a bank conflict, and no default schedule may spill.
"""

import json
import sys

limits = dict(argument.split("=") for argument in sys.argv[1:])
results = [json.loads(line) for line in sys.stdin]
assert results and set(limits) <= {result["target"] for result in results}
for result in results:
    case = f"{result['problem']} on {result['target']}"
    assert result["status"] == "pass", case
    first = result["launches"][0]["main_loop"]
    assert first["lds_cycles"] > 0, f"{case}: the main loop does not use LDS"
    limit = float(limits.get(result["target"], "inf"))
    assert first["overhead_per_mflop"] <= limit, f"{case}: {first}"
    for launch in result["launches"]:
        loop = launch.get("main_loop", {})
        assert "--schedule" in case or not launch["scratch_bytes"], f"{case}: scratch"
        assert not loop.get("divide_steps"), f"{case}: divide steps"
        assert not loop.get("conflict_cycles"), f"{case}: bank conflicts"
