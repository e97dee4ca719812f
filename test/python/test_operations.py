import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torch.nn import functional

import gemcut
from helpers import integers

LAYOUTS = {
    "packed": lambda x: x,
    "transposed": np.asfortranarray,
    "padded and misaligned": lambda x: np.pad(x, ((0, 0), (1, 2)))[:, 1:-2],
    "no unit stride": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_matmul_takes_any_strides(layout):
    a, b = (LAYOUTS[layout](x) for x in (integers(33, 20), integers(20, 17)))
    d = gemcut.matmul(a, b)
    assert isinstance(d, np.ndarray) and d.dtype == np.float16
    assert_array_equal(d, a @ b)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 3, 5, 8), (8, 7)),
        ((1, 5, 8), (4, 8, 1)),
        ((5, 0), (0, 7)),
        ((0, 5, 8), (8, 7)),
        ((1, 1), (1, 1)),
    ],
)
def test_matmul_broadcasts_batches(left, right):
    a, b = integers(*left, dtype=np.float32), integers(*right, dtype=np.float32)
    assert_array_equal(gemcut.matmul(a, b), a @ b, strict=True)


def test_matmul_fuses_an_epilogue_and_writes_only_out():
    a, b, bias = integers(2, 9, 16), integers(16, 12), integers(12, dtype=np.float32)
    residual, whole = integers(9, 12), np.full((2, 12, 11), 99, np.float32)
    out = whole[:, :, 1:10].swapaxes(1, 2)
    epilogue = {"alpha": 0.5, "bias": bias, "residual": residual, "activation": "relu6"}
    assert gemcut.matmul(a, b, out=out, **epilogue) is out
    assert_array_equal(out, np.clip(a @ b / 2 + bias + residual, 0, 6))
    assert (whole[:, :, [0, 10]] == 99).all()


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("relu", functional.relu),
        ("gelu", lambda x: functional.gelu(x, approximate="tanh")),
        ("gelu-erf", functional.gelu),
        ("swish", functional.silu),
    ],
)
def test_activations_are_as_exact_as_f32(name, reference):
    x = torch.cat([torch.linspace(-9, 9, 2001), torch.tensor([-1e30, -90, 90, 1e30])])
    found = gemcut.matmul(x[:, None], torch.ones(1, 1), activation=name)[:, 0]
    assert ((found - reference(x.double())).abs() <= 4e-7 * x.abs()).all()


@pytest.mark.parametrize(
    ("given", "result"),
    [
        (torch.bfloat16, torch.bfloat16),
        (torch.float64, torch.float64),
        (torch.int8, torch.int32),
        (torch.float8_e4m3fn, torch.float16),
    ],
)
def test_pytorchs_tensors_give_pytorchs(given, result):
    a, b = torch.from_numpy(integers(8, 16)), torch.from_numpy(integers(16, 8))
    d = gemcut.matmul(a.to(given), b.to(given), target="gfx950")
    assert d.dtype == result and torch.equal(d.double(), a.double() @ b.double())


def test_any_producer_will_do_even_of_dlpack_before_1():
    class Old:
        def __init__(self, array):
            self.__dlpack__ = lambda stream=None: array.__dlpack__()
            self.__dlpack_device__ = array.__dlpack_device__

    a, b = integers(5, 8), integers(8, 3)
    assert_array_equal(gemcut.matmul(Old(a), torch.from_numpy(b)), a @ b)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("x", "w", "geometry"),
    [
        ((2, 8, 9, 7), (12, 8, 3, 3), {"stride": (2, 1), "pad": 1}),
        ((1, 8, 6, 6), (8, 1, 3, 3), {"groups": 8, "pad": (1, 0)}),
        ((2, 6, 11), (4, 3, 3), {"groups": 2, "dilation": 2}),
        ((1, 4, 3, 4, 5), (5, 4, 2, 1, 3), {}),
    ],
)
def test_conv(x, w, geometry, channels_last):
    x, w, bias = (torch.from_numpy(integers(*s)) for s in (x, w, w[:1]))
    if channels_last:
        x, w = (t.movedim(1, -1).contiguous().movedim(-1, 1) for t in (x, w))
    y = gemcut.conv(x, w, bias=bias, activation="relu", **geometry)
    named = {
        "padding" if key == "pad" else key: value for key, value in geometry.items()
    }
    expected = getattr(functional, f"conv{x.dim() - 2}d")(x, w, bias, **named).relu()
    assert torch.equal(y, expected)
    assert (y.movedim(1, -1) if channels_last else y).is_contiguous()


def test_conv_pads_unevenly():
    x, w = integers(1, 4, 8, 8), integers(4, 4, 3, 3)
    padded = functional.pad(torch.from_numpy(x), (0, 1, 0, 1))
    expected = functional.conv2d(padded, torch.from_numpy(w), stride=2)
    assert_array_equal(gemcut.conv(x, w, stride=2, pad_end=1), expected)


A, X, W = integers(4, 4), integers(1, 4, 5, 5), integers(2, 4, 3, 3)
READ_ONLY = np.broadcast_to(integers(4, 4), (4, 4))
REPEATING = torch.zeros(4, dtype=torch.float16).expand(4, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gemcut.matmul([[1]], A), "a must be a tensor that supports DLPack"),
        (lambda: gemcut.matmul(A, None), "b must be a tensor"),
        (lambda: gemcut.matmul(A, A[:3]), r"not \(4, 4\) and \(3, 4\)"),
        (lambda: gemcut.matmul(A[0], A), r"must be \[..., m, k\]"),
        (lambda: gemcut.matmul(X[0, :2], X[0, :3]), "does not broadcast"),
        (lambda: gemcut.matmul(A.astype(int), A), "a has elements of int64"),
        (lambda: gemcut.matmul(A > 0, A), "a holds bool"),
        (lambda: gemcut.matmul(A.astype("i1"), A), "^the output type i32 needs"),
        (lambda: gemcut.matmul(A.astype("i1"), A.astype("i1"), alpha=2), "no alpha"),
        (lambda: gemcut.matmul(A, A, bias=A[0, :3]), r"bias of shape \(3,\)"),
        (lambda: gemcut.matmul(A, A, activation="elu"), "must be one of relu"),
        (lambda: gemcut.matmul(A, A, out_type="half"), "must be one of f16"),
        (lambda: gemcut.matmul(A, A, out_type="bf16"), "NumPy has no bfloat16"),
        (lambda: gemcut.matmul(A, A, out=A), "out overlaps a"),
        (lambda: gemcut.matmul(A, A, out=A[:2].copy()), "out has the shape"),
        (lambda: gemcut.matmul(A, A, out=READ_ONLY), "out is read-only"),
        (lambda: gemcut.matmul(A, A, out=REPEATING), "stride must then step over"),
        (lambda: gemcut.matmul(A, A, out=A.copy()[::-1]), "negative stride"),
        (lambda: gemcut.matmul(A, A, stream=1), "tensors are on the host"),
        (lambda: gemcut.matmul(A, A, target="gfx1"), "gfx1"),
        (lambda: gemcut.matmul(torch.ones(4, 4, requires_grad=True), A), "detach"),
        (lambda: gemcut.conv(A, A), "one to three dimensions"),
        (lambda: gemcut.conv(X, W[:, :3]), "channels"),
        (lambda: gemcut.conv(X, W, stride=0), "whole numbers from 1"),
        (lambda: gemcut.conv(X, W, pad=(1, 1, 1)), "pad must be a whole number or 2"),
        (lambda: gemcut.conv(X, W, dilation=3), "does not fit"),
        (lambda: gemcut.conv(X, W, bias=A[0]), r"bias must be \(2,\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(gemcut.BadInput, match=message):
        call()


@pytest.mark.parametrize("name", ["fp32", "float32"])
def test_common_names_mean_the_same(name):
    a = np.linspace(-1, 1, 256).astype(np.float16).reshape(16, 16)
    usual = gemcut.matmul(a, a, activation="swish", out_type="f32")
    found = np.empty_like(usual)
    gemcut.matmul(a, a, activation="silu", out_type=name, out=found, target="mi300x")
    assert_array_equal(found, usual)
    assert gemcut.matmul(a, a, out_type=name).dtype == np.float32
