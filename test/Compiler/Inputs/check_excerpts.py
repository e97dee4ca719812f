"""Checks that each excerpt in a page is, line by line, what gemcut prints."""

import re
import subprocess
import sys
from pathlib import Path


def words_of(command: str) -> list[str]:
    return command.replace("\\\n", " ").split()


def main() -> None:
    page = Path(sys.argv[1]).read_text()
    command = words_of(re.findall(r"^    (gemcut compile .*\\\n.*)", page, re.M)[0])
    excerpts = re.findall(r"^// (--emit .*?)\n(.*?)^```", page, re.M | re.S)
    assert excerpts, "the page has no excerpts"
    for flags, lines in excerpts:
        base = command[:-2] if "--schedule" in flags else command
        if " gemm " in flags:
            base = command[:2]
        printed = subprocess.check_output(base + words_of(flags), text=True)
        for line in lines.splitlines():
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            found = re.search(pattern, printed)
            assert found, f"{flags} does not print: {line}"
            printed = printed[found.end() :]


main()
