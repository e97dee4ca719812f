"""Functions whose constants are in a file that safetensors wrote."""

import numpy as np
import pytest
from safetensors.numpy import save_file

import gemcut

X = np.arange(8 * 16).reshape(8, 16).astype(np.float16) / 64
W = np.eye(16, 4, dtype=np.float16)


def function(path):
    return f"""module attributes {{gemcut.weights = "{path}"}} {{
      func.func @f(%x: tensor<8x16xf16>) -> tensor<8x4xf16> {{
        %w = arith.constant dense_resource<fc.weight> : tensor<16x4xf16>
        %y = gemcut.gemm %x, %w : tensor<8x16xf16>, tensor<16x4xf16> -> tensor<8x4xf16>
        return %y : tensor<8x4xf16>
      }}
    }}"""


def test_a_changed_file_gives_a_changed_plan(tmp_path):
    path = tmp_path / "model.safetensors"
    for weight in W, -2 * W:
        save_file({"unused": X, "fc.weight": weight}, path, {"format": "np"})
        (found,) = gemcut.compile(function(path)).run(X).values()
        np.testing.assert_array_equal(found, X @ weight)


@pytest.mark.parametrize(
    ("tensors", "damage", "message"),
    [
        ({"other": W}, bytes, "it has no tensor 'fc.weight'"),
        ({"fc.weight": W.reshape(4, 16)}, bytes, r"is F16 of shape \(4, 16\), and"),
        ({"fc.weight": W.astype(np.int16)}, bytes, "is I16 of shape"),
        ({"fc.weight": W}, lambda x: x[:-1], "cut short before the end of 'fc.weight'"),
        ({"fc.weight": W}, lambda x: x[:20], "no safetensors file, or is cut short"),
        ({"fc.weight": W}, lambda x: b"", "no safetensors file"),
        ({"fc.weight": W}, lambda x: x.replace(b"{", b"["), "header is no JSON object"),
        ({"fc.weight": W}, lambda x: x.replace(b"shape", b"shapo"), "is malformed"),
    ],
)
def test_a_wrong_file_is_refused_by_name(tmp_path, tensors, damage, message):
    path = tmp_path / "model.safetensors"
    save_file(tensors, path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(gemcut.BadInput, match=message) as refusal:
        gemcut.compile(function(path))
    assert "model.safetensors" in str(refusal.value)


def test_a_missing_file_is_refused_by_name():
    with pytest.raises(gemcut.BadInput, match="'none.safetensors': there is no such"):
        gemcut.compile(function("none.safetensors"))
