"""Runs what the manual and examples/ show."""

import re
import runpy
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
BLOCK = r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?"


@pytest.mark.parametrize("page", ["python", "models", "guides/pytorch"])
def test_the_manual_prints_what_it_says(page, capsys):
    text = (ROOT / f"docs/{page}.md").read_text()
    blocks = re.findall(BLOCK, text, re.DOTALL | re.MULTILINE)
    assert len(blocks) == text.count("```python") > 0
    # Other tests' sizes would make those of the manual's model symbolic.
    torch.compiler.reset()
    names = {"__name__": "manual"}
    for code, output in blocks:
        exec(code, names)
        assert capsys.readouterr().out == output


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name
)
def test_an_example_checks_itself(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert "matches" in capsys.readouterr().out
