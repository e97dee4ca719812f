import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gemcut
from helpers import integers

GEMM = "gemm --m 24 --n 16 --k 256 --bias"
A, B, BIAS = integers(24, 256), integers(256, 16), integers(16, dtype=np.float32)


def empty_d():
    return np.full((24, 16), np.nan, np.float16)


def test_a_problem_line_runs_on_tensors_in_order_or_by_name():
    plan = gemcut.compile(GEMM, target="gfx1100", schedule="tile=32x32x32", split_k=2)
    assert plan.target == "gfx1100" and plan.workspace_bytes > 0
    assert "tile=32x32x32" in plan.kernels[0].schedule
    assert [buffer.name for buffer in plan.buffers] == ["a", "b", "bias", "d"]
    d = empty_d()
    plan(A, B, d=d, bias=BIAS)
    assert_array_equal(d, A @ B + BIAS)

    workspace = np.zeros(plan.workspace_bytes, np.uint8)
    plan(-A, B, BIAS, d, workspace=workspace)
    assert_array_equal(d, BIAS - A @ B)
    with pytest.raises(gemcut.BadInput, match="the workspace has 16 bytes"):
        plan(A, B, BIAS, d, workspace=workspace[:16])
    with pytest.raises(gemcut.BadInput, match="must be contiguous"):
        plan(A, B, BIAS, d, workspace=np.repeat(workspace, 2)[::2])


def test_one_compile_serves_every_size():
    plan = gemcut.compile("""!x = tensor<?x?xf32>
      func.func @f(%a: !x, %b: !x) -> !x {
        %d = gemcut.gemm %a, %b : !x, !x -> !x
        return %d : !x
      }""")
    for m, k, n in (5, 8, 12), (33, 7, 1):
        a = np.arange(m * k, dtype=np.float32).reshape(m, k)
        b, d = np.ones((k, n), np.float32), np.empty((m, n), np.float32)
        plan.with_sizes(*a.shape, *b.shape)(a, b, d)
        assert_array_equal(d, a @ b)
    with pytest.raises(gemcut.BadInput, match="with_sizes"):
        plan(a, b, d)
    with pytest.raises(gemcut.BadInput, match="s2 == s1"):
        plan.with_sizes(1, 2, 3, 4)
    with pytest.raises(gemcut.BadInput, match="whole numbers"):
        plan.with_sizes(1.5)


def test_the_workspace_can_be_capped():
    problem = "gemm --m 16 --n 16 --k 65536"
    assert gemcut.compile(problem).workspace_bytes > 0
    assert gemcut.compile(problem, max_workspace=0).workspace_bytes == 0


def test_a_plan_is_saved_for_the_c_runtime(tmp_path):
    gemcut.compile(GEMM, target="sm_90").save(tmp_path / "plan")
    saved = json.loads((tmp_path / "plan/plan.json").read_text())
    assert ".entry" in (tmp_path / "plan" / saved["binaries"][0]["file"]).read_text()


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ((A, B), "the plan takes a, b, bias, d, but got 2 in order"),
        ((A, B, BIAS.astype("f2"), empty_d()), "bias holds f16, but the plan's is f32"),
        ((A[:5], B, BIAS, empty_d()), "a spans 2560 bytes"),
        ((np.asfortranarray(A), B, BIAS, empty_d()), "order in which they are stored"),
        ((A, B, BIAS, B[:24]), "d overlaps b"),
    ],
)
def test_tensors_must_fit_the_plan(tensors, message):
    with pytest.raises(gemcut.BadInput, match=message):
        gemcut.compile(GEMM)(*tensors)


def test_the_simulator_runs_no_nvidia_plan():
    with pytest.raises(gemcut.NoDevice, match="simulator runs AMD targets"):
        gemcut.compile(GEMM, target="sm_90")(A, B, BIAS, empty_d())


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("gemm --m 1", {}, "--n"),
        ("gemm\0", {}, "without NUL"),
        ("func.func @f() { nonsense }", {}, "nonsense"),
        (b"ML\xefR\0\0", {}, "attempting to parse"),
        (None, {}, "must be str or bytes"),
        (GEMM, {"schedule": "tile=3"}, "tile"),
        (GEMM, {"max_workspace": -1}, "max_workspace must be"),
    ],
)
def test_a_refusal_says_why(source, options, message):
    with pytest.raises(gemcut.BadInput, match=message):
        gemcut.compile(source, **options)


def test_missing_libraries_are_named_and_pytorch_is_not_imported(tmp_path):
    script = "import gemcut, sys; assert 'torch' not in sys.modules; gemcut.compile('')"
    environment = os.environ | {"GEMCUT_LIBRARY_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert f"cannot load Gemcut's libraries: {tmp_path}" in run.stderr
