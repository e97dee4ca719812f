"""Runs what the manual and examples/ show."""

import re
import runpy
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
PAGES = "python", "models", "guides/pytorch"
MANUAL = "".join((ROOT / f"docs/{x}.md").read_text() for x in PAGES)
BLOCKS = re.findall(
    r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?",
    MANUAL,
    re.DOTALL | re.MULTILINE,
)


def test_the_manual_prints_what_it_says(capsys):
    assert len(BLOCKS) == MANUAL.count("```python") > 0
    # Other tests' sizes would make those of the manual's model symbolic.
    torch.compiler.reset()
    names = {"__name__": "manual"}
    for code, output in BLOCKS:
        exec(code, names)
        assert capsys.readouterr().out == output


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name
)
def test_an_example_checks_itself(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert "matches" in capsys.readouterr().out
