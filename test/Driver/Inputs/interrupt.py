"""interrupt.py LINES COMMAND...: presses Ctrl-C after that many lines of output."""

import signal
import subprocess
import sys

# A background job inherits an ignored SIGINT, and would pass that on.
signal.signal(signal.SIGINT, signal.default_int_handler)
with subprocess.Popen(
    sys.argv[2:], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
) as child:
    assert child.stdout
    for _ in range(int(sys.argv[1])):
        print(child.stdout.readline(), end="")
    child.send_signal(signal.SIGINT)
    try:
        print(*child.communicate(timeout=60), sep="")
    finally:
        child.kill()
assert child.returncode == -signal.SIGINT, child.returncode
