"""Recomputes what `gemcut run --save` leaves, with NumPy alone."""

import itertools
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Sizes = list[int]
FOLDERS = (Path(sys.argv[1], str(number)) for number in itertools.count())


def run(line: str) -> dict[str, Array]:
    folder = next(FOLDERS)
    subprocess.run(
        ["gemcut", "run", *line.split(), "--device", "sim", "--save", folder],
        check=True,
    )
    assert (folder / "plan.json").is_file()
    assert list(folder.glob("*.hsaco"))
    return {path.stem: np.load(path) for path in folder.glob("*.npy")}


def assert_close(got: Array, exact: Array, roundoff: float) -> None:
    assert got.shape == exact.shape, (got.shape, exact.shape)
    assert np.abs(exact).max() > 1
    np.testing.assert_allclose(got, exact, rtol=roundoff, atol=2e-5)


def check_gemm(
    flags: str,
    alpha: float = 1,
    beta: float = 0,
    roundoff: float = 2.0**-11,
    dtype: npt.DTypeLike = np.float32,
) -> None:
    saved = run(
        f"gemm --batch 2 --m 37 --n 20 --k 50 --alpha {alpha} --beta {beta} {flags}"
    )
    assert saved["a"].shape == (2, 37, 50)
    assert saved["d"].dtype == dtype
    assert abs(saved["a"].mean()) < 0.1 * saved["a"].std()
    exact = alpha * (saved["a"].astype(float) @ saved["b"].astype(float))
    assert_close(saved["d"], exact + beta * saved["c"] if beta else exact, roundoff)


def convolve(
    x: Array,
    w: Array,
    groups: int,
    stride: Sizes,
    dilation: Sizes,
    begin: Sizes,
    end: Sizes,
) -> Array:
    x = np.pad(x.astype(float), [(0, 0), (0, 0), *zip(begin, end, strict=True)])
    rank = x.ndim - 2
    spans = [(f - 1) * d + 1 for f, d in zip(w.shape[2:], dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, [1, 1, *spans])
    windows = windows.squeeze((x.ndim, x.ndim + 1))
    windows = windows[tuple(np.s_[::step] for step in [1, 1, *stride, *dilation])]
    points, taps = "opq"[:rank], "rst"[:rank]
    parts = zip(
        np.split(windows, groups, 1), np.split(w.astype(float), groups), strict=True
    )
    formula = f"nc{points}{taps},kc{taps}->nk{points}"
    return np.asarray(np.concatenate([np.einsum(formula, *part) for part in parts], 1))


def check_conv(
    flags: str, groups: int, stride: Sizes, dilation: Sizes, begin: Sizes, end: Sizes
) -> None:
    window = {"stride": stride, "dilation": dilation, "pad": begin, "pad-end": end}
    line = f"conv --n 2 --c 6 --k 4 --groups {groups} --out-type f32 {flags}"
    line += "".join(
        f" --{name} {'x'.join(map(str, sizes))}" for name, sizes in window.items()
    )

    def forward(x: Array, w: Array) -> Array:
        w = np.flip(w, tuple(range(2, w.ndim))) if "--flip" in flags else w
        return convolve(x, w, groups, stride, dilation, begin, end)

    saved = run(line)
    assert saved["x"].shape[:2] == (2, 6)
    assert_close(saved["y"], forward(saved["x"], saved["w"]), 1e-6)

    # A gradient's element is <forward(that element alone), y>.
    for direction, name in (("bwd-data", "x"), ("bwd-weight", "w")):
        saved = run(f"{line} --dir {direction}")
        exact = np.zeros(saved[name].shape)
        for index in np.ndindex(exact.shape):
            unit = np.zeros(exact.shape)
            unit[index] = 1
            operands = {**saved, name: unit}
            exact[index] = (forward(operands["x"], operands["w"]) * saved["y"]).sum()
        assert_close(saved[name], exact, 1e-6)


check_gemm("--trans-a --ldd 29")
check_gemm("--trans-b --stride-b 0 --ldc 23 --type bf16", 0.5, -2, roundoff=2.0**-8)
check_gemm("--in-place --type f64", 3, 1, roundoff=1e-12, dtype=np.float64)
check_gemm("--type i8", roundoff=0, dtype=np.int32)
check_conv("--input 7x6 --filter 3x2", 1, [2, 1], [1, 2], [1, 0], [0, 2])
check_conv("--input 13 --filter 4 --layout nchw --flip", 2, [3], [2], [4], [1])
check_conv(
    "--input 3x4x3 --filter 2x3x1 --in-layout gnhwc",
    2,
    [1, 2, 1],
    [1] * 3,
    [1] * 3,
    [0] * 3,
)
