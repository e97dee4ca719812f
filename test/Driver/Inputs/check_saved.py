"""Recomputes what `gemcut run --save` leaves, with NumPy alone."""

import itertools
import math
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


def gelu(x: Array) -> Array:
    return np.asarray(0.5 * x * (1 + np.tanh(0.79788456 * (x + 0.044715 * x**3))))


def finish(saved: dict[str, Array], sums: Array, flags: str, axis: int) -> Array:
    """Applies the epilogue of `flags`, whose features run along `axis`."""

    def along(name: str, position: int, absent: float) -> Array:
        values = saved.get(name, np.array([absent])).astype(float)
        return values.reshape(-1, *[1] * (sums.ndim - 1 - position))

    t: Array = sums * along("alpha_vec", axis, 1) * along("scale_b", axis, 1)
    t = t * along("scale_a", 1, 1) + along("bias", axis, 0) + saved.get("residual", 0)
    if "c" in saved:
        t += saved["c"] * along("scale_c", axis, 1)
    assert t.min() < -1 < 1 < t.max()
    aux = saved.get("aux", t).astype(float)
    results = {
        "none": t,
        "relu": np.maximum(t, 0),
        "gelu": gelu(t),
        "gelu-erf": 0.5 * t * (1 + np.vectorize(math.erf)(t / math.sqrt(2))),
        "swish": t * 0.5 * (1 + np.tanh(t / 2)),
        "clamp --clamp -1,2": np.clip(t, -1, 2),
        "relu --gradient": t * (aux > 0),
        "gelu --gradient": t * (gelu(aux + 1e-5) - gelu(aux - 1e-5)) / 2e-5,
    }
    activation = flags.partition("--activation ")[2] or "none"
    return np.asarray(results[activation] * along("scale_d", axis, 1))


def check_gemm_epilogue(flags: str) -> None:
    saved = run(f"gemm --batch 2 --m 37 --n 20 --k 50 --out-type f32 {flags}")
    exact = finish(saved, saved["a"].astype(float) @ saved["b"], flags, 2)
    if saved["d"].dtype == np.int8:
        assert np.abs(saved["d"] - np.clip(exact, -128, 127)).max() < 0.5001
        assert len(np.unique(saved["d"])) > 100
    else:
        assert_close(saved["d"], exact, 2e-6)


def check_conv_epilogue(flags: str) -> None:
    line = "conv --n 2 --c 6 --k 4 --groups 2 --input 7x6 --filter 3x2 --out-type f32"
    saved = run(f"{line} {flags}")
    sums = convolve(saved["x"], saved["w"], 2, [1, 1], [1, 1], [0, 0], [0, 0])
    assert saved["bias"].shape == (4,)
    assert_close(saved["y"], finish(saved, sums, flags, 1), 2e-6)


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
check_gemm_epilogue("--bias --activation gelu")
check_gemm_epilogue("--bias --bias-type bf16")
check_gemm_epilogue("--alpha-vec --residual --ldd 23 --activation gelu-erf")
check_gemm_epilogue("--scale-a vector --scale-b scalar --activation swish")
check_gemm_epilogue("--beta 1 --in-place --scale-c --activation clamp --clamp -1,2")
check_gemm_epilogue("--scale-d --activation relu --gradient")
check_gemm_epilogue("--scale-b vector --activation gelu --gradient")
check_gemm_epilogue("--type i8 --out-type i8 --bias --scale-d")
check_conv_epilogue("--bias --residual --activation relu")
check_conv_epilogue("--bias --alpha-vec --layout nchw --activation gelu --gradient")
