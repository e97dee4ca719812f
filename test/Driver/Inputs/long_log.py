"""Pipes a million-line log to `gemcut read`; demands right counts within 200 MB."""

import csv
import resource
import subprocess

PROBLEMS, REPEATS = 500, 2000
LINE = (
    "[{stamp}] MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 "
    "-n {n} -c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -m conv "
    "-g 1 -F 1 -t 1\r\n"
)

with subprocess.Popen(
    ["gemcut", "read", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
) as child:
    assert child.stdin and child.stdout
    for stamp in range(REPEATS):
        child.stdin.write(
            "".join(LINE.format(stamp=stamp, n=n + 1) for n in range(PROBLEMS))
        )
    child.stdin.close()
    counts = [int(row["count"]) for row in csv.DictReader(child.stdout)]
assert child.returncode == 0 and counts == [REPEATS] * PROBLEMS
megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
assert megabytes < 200, megabytes
print(f"{sum(counts)} lines, {len(counts)} problems, {megabytes:.0f} MB")
