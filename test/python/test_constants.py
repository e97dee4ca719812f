import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gemcut
from helpers import integers

CAST = "gemm --m 24 --n 16 --k 64 --type-b f32 --cast-b f16 --constant-b"
A, B = integers(24, 64), integers(64, 16, dtype=np.float32)


def empty_d(rows=24):
    return np.full((rows, 16), np.nan, np.float16)


def test_a_prepared_plan_no_longer_reads_what_it_has_packed():
    plan, weights, d = gemcut.compile(CAST), B.copy(), empty_d()
    assert len(plan.kernels) == 1 and plan.prepared_bytes >= B.nbytes // 2
    first, second = plan.prepare(weights), plan.prepare(b=-weights)
    weights.fill(np.nan)
    assert [buffer.name for buffer in first.buffers] == ["a", "d"]
    first(A, d)
    assert_array_equal(d, A @ B)
    second(a=A, d=d)
    assert_array_equal(d, -A @ B)


def test_a_plain_call_prepares_each_time():
    plan, d = gemcut.compile(CAST), empty_d()
    for weights in B, 2 * B:
        plan(A, weights, d)
        assert_array_equal(d, A @ weights)


def test_a_constant_that_lies_well_is_kept_as_it_is():
    plan = gemcut.compile("gemm --m 24 --n 16 --k 64 --trans-b --constant-b")
    assert plan.prepared_bytes == 0
    d = empty_d()
    plan.prepare(np.ascontiguousarray(B.T, np.float16))(A, d)
    assert_array_equal(d, A @ B)


def test_one_preparation_serves_every_size():
    prepared = gemcut.compile("""!a = tensor<?x64xf16>
      !d = tensor<?x16xf16>
      func.func @f(%a: !a, %b: tensor<64x16xf32> {gemcut.constant}) -> !d {
        %w = arith.truncf %b : tensor<64x16xf32> to tensor<64x16xf16>
        %d = gemcut.gemm %a, %w : !a, tensor<64x16xf16> -> !d
        return %d : !d
      }""").prepare(B)
    for rows in 1, 24:
        d = empty_d(rows)
        prepared.with_sizes(rows)(A[:rows], d)
        assert_array_equal(d, A[:rows] @ B)


def test_mistakes_are_named():
    plan = gemcut.compile(CAST)
    with pytest.raises(gemcut.BadInput, match="takes b, but got 0 in order"):
        plan.prepare()
    with pytest.raises(gemcut.BadInput, match="has 16 bytes"):
        plan.prepare(B, prepared=np.zeros(16, np.uint8))
    with pytest.raises(gemcut.BadInput, match="takes a, d, but got 3"):
        plan.prepare(B)(A, B, empty_d())
