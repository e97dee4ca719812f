"""check_loop_stats.py SHARED: compares gemcut inspect with its tools/loop-stats."""

import json
import subprocess
import sys
from pathlib import Path

shared = Path(sys.argv[1])
for path in sorted(shared.glob("peers/*-big.hsaco")):
    theirs = json.loads(
        subprocess.check_output([sys.executable, shared / "tools/loop-stats", path])
    )
    (ours,) = json.loads(
        subprocess.check_output(["gemcut", "inspect", "--json", str(path)])
    )["launches"]
    loop = ours["main_loop"]
    for key in ("matrix", "lds", "global", "valu", "salu", "barriers", "waits"):
        assert loop[key] == theirs[key], (path, key)
    assert round(loop["overhead_per_mflop"], 1) == theirs["overhead_per_mflop"], path
    assert ours["vgprs"] == theirs["vgpr_count"], path
    print(f"{path.name} agrees, with {loop['conflict_cycles']} conflicts")
