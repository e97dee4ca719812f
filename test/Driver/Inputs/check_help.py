"""Demands examples in every command's help, whose flags that command takes."""

import shlex
import subprocess


def gemcut(*words: str) -> str:
    return subprocess.run(
        ["gemcut", *words], capture_output=True, text=True, check=True
    ).stdout


commands = [name for name in gemcut("completion", "--", "").split() if name[0] != "-"]
assert "run" in commands, commands
for command in commands:
    flags, found, examples = gemcut("help", command).partition("Examples:")
    assert found and f"gemcut {command} " in examples, command
    for word in shlex.split(" ".join(x.split(" -- ")[0] for x in examples.split("\n"))):
        assert not word.startswith("--") or word + " " in flags, (command, word)
