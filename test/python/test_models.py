"""bench/models, as far as it goes without a GPU."""

import json
import math

import pytest
import torch

from bench.models.__main__ import main
from bench.models.accuracy import judge


@pytest.fixture(autouse=True)
def own_flags():
    allowed = torch.backends.cudnn.allow_tf32
    yield
    torch.backends.cudnn.allow_tf32 = allowed


def rows_of(arguments, capsys):
    assert main([*arguments, "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_tiny_models_match_eager_in_the_simulator(capsys):
    mobilenet, bert, _ = rows_of(["check", "--tiny", "mobilenet", "bert-large"], capsys)
    assert (mobilenet["products"], mobilenet["ops_left"]) == (28, ["mean"])
    assert bert["products"] == 15 and "gelu" not in bert["ops_left"]


def test_resnet50_compiles_for_hopper_as_a_gpu_would_trace_it(capsys):
    row, _ = rows_of(["compile", "resnet50", "--batch", "16"], capsys)
    assert (row["products"], row["ops_left"]) == (
        54,
        ["max_pool2d_with_indices", "mean"],
    )


@pytest.mark.parametrize(
    ("fault", "passes"),
    [
        (lambda y: y, True),
        (lambda y: y * 1.01, False),
        (lambda y: y.index_add(0, torch.tensor([7]), torch.tensor([0.03])), False),
        (lambda y: y.index_fill(0, torch.tensor([7]), math.nan), False),
        (lambda y: y[None], False),
    ],
)
def test_the_judge_finds_faults(fault, passes):
    torch.manual_seed(0)
    exact = torch.randn(10000)
    eager, found = (exact + torch.randn(10000) / 1000 for _ in range(2))
    verdict = judge({"y": fault(found)}, {"y": eager}, {"y": exact}, torch.float16)
    assert (verdict.share_of_bound <= 1) == passes


def test_a_useless_eager_run_passes_nothing():
    exact, useless = {"y": torch.ones(4)}, {"y": torch.zeros(4)}
    assert judge(useless, useless, exact, torch.float16).share_of_bound > 1
