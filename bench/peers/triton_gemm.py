"""A plain Triton GEMM, compiled ahead of time for a grid of configurations."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

from bench.peers.kernel import Kernel
from bench.peers.problem import Gemm

# m, n, k and waves.
TILES = [
    (256, 256, 64, 8),
    (256, 256, 32, 8),
    (256, 128, 64, 8),
    (128, 256, 64, 8),
    (128, 128, 64, 8),
    (128, 128, 64, 4),
    (128, 128, 32, 4),
    (64, 64, 64, 4),
    (32, 32, 64, 2),
]


def matmul(
    a: tl.tensor,
    b: tl.tensor,
    d: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    TRANS_A: tl.constexpr,
    TRANS_B: tl.constexpr,
    TM: tl.constexpr,
    TN: tl.constexpr,
    TK: tl.constexpr,
) -> None:
    tile, batch = tl.program_id(0), tl.program_id(1)
    rows = tile // tl.cdiv(N, TN) * TM + tl.arange(0, TM)
    columns = tile % tl.cdiv(N, TN) * TN + tl.arange(0, TN)
    depth = tl.arange(0, TK)
    # Rows and columns past the edge wrap around, so only k needs a mask.
    i = (rows if M % TM == 0 else rows % M)[:, None]
    j = (columns if N % TN == 0 else columns % N)[None, :]
    a_step: tl.constexpr = M if TRANS_A else 1
    b_step: tl.constexpr = 1 if TRANS_B else N
    # Fixed offsets from scalar pointers leave Triton's loop the least vector work.
    a_offsets = i * (1 if TRANS_A else K) + depth[None, :] * a_step
    b_offsets = j * (K if TRANS_B else 1) + depth[:, None] * b_step
    a += batch * M * K
    b += batch * K * N
    sums = tl.zeros((TM, TN), tl.float32)
    for step in range((K + TK - 1) // TK):
        if K % TK == 0:
            left, right = tl.load(a + a_offsets), tl.load(b + b_offsets)
        else:
            inside = depth < K - step * TK
            left = tl.load(a + a_offsets, inside[None, :], 0.0)
            right = tl.load(b + b_offsets, inside[:, None], 0.0)
        sums = tl.dot(left, right, sums, input_precision="ieee")
        a += TK * a_step
        b += TK * b_step
    d += batch * M * N + rows[:, None] * N + columns[None, :]
    mask = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(d, sums.to(d.dtype.element_ty), mask)


def compile_one(
    gemm: Gemm, target: GPUTarget, tile: tuple[int, ...], options: dict[str, int]
) -> Any:
    names = "M", "N", "K", "TRANS_A", "TRANS_B", "TM", "TN", "TK"
    values = gemm.m, gemm.n, gemm.k, gemm.trans_a, gemm.trans_b, *tile
    pointer = {"f16": "*fp16", "bf16": "*bf16", "f32": "*fp32"}[gemm.element]
    # What Triton's launcher finds in aligned tensors of under 2 GiB.
    facts = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
    source = triton.compiler.ASTSource(
        triton.jit(matmul),
        dict.fromkeys("abd", pointer) | dict.fromkeys(names, "constexpr"),
        dict(zip(names, values, strict=True)),
        {(position,): facts for position in range(3)},
    )
    with triton.knobs.compilation.scope():
        triton.knobs.compilation.always_compile = True
        return triton.compile(source, target, options)


def sample_kernels(gemm: Gemm, chip: str) -> Iterator[Kernel]:
    """The largest tile, and a middling one, which compiles sooner."""
    return kernels_with(gemm, chip, [TILES[0], (128, 128, 64, 4)], [1])


def kernels(gemm: Gemm, chip: str) -> Iterator[Kernel]:
    # kpack widens LDS reads where the matrix instruction is shallow.
    packs = [1, 2] if chip in ("gfx90a", "gfx942") else [1]
    return kernels_with(gemm, chip, TILES, packs)


def kernels_with(
    gemm: Gemm, chip: str, tiles: list[tuple[int, int, int, int]], packs: list[int]
) -> Iterator[Kernel]:
    lanes = 64 if chip.startswith("gfx9") else 32
    target = GPUTarget("hip", chip, lanes)
    for (m, n, k, waves), pack in itertools.product(tiles, packs):
        options = {"num_warps": waves, "num_stages": 2, "kpack": pack}
        if lanes == 64:
            options["matrix_instr_nonkdim"] = 16
        build = functools.partial(compile_one, gemm, target, (m, n, k), options)
        compiled = build()
        yield Kernel(
            f"Triton {triton.__version__}",
            f"{m}x{n}x{k}, {waves} waves" + (", kpack 2" if pack == 2 else ""),
            compiled.asm["hsaco"],
            (triton.cdiv(gemm.m, m) * triton.cdiv(gemm.n, n), gemm.batch),
            build,
            threads=waves * lanes,
            dynamic_lds=compiled.metadata.shared,
            null_arguments=2,
        )
