"""check_triton.py CODE_OBJECT BLOCK FOLDER: the matmul is exact on small integers."""

import subprocess
import sys
from pathlib import Path

import numpy as np

code, block, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
folder.mkdir(parents=True, exist_ok=True)
a, b = np.random.default_rng(1).integers(-2, 3, (2, 128, 256)).astype(np.float16)
arrays = {"a": a, "b": b, "c": np.full((128, 128), np.nan, np.float16)}
for name, array in arrays.items():
    np.save(folder / name, array)

flags = f"--kernel matmul --grid 4 --block {block} --lds 8192 --device sim".split()
files = [folder / f"{name}.npy" for name in arrays]
subprocess.run(
    ["gemcut", "launch", code, *flags, "--save", folder, *files, "0", "0"], check=True
)

np.testing.assert_array_equal(np.load(folder / "arg0.npy"), a)
np.testing.assert_array_equal(
    np.load(folder / "arg2.npy"), a.astype(int) @ b.astype(int).T
)
