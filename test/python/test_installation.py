"""What the wheel brings beside the Python package."""

import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import gemcut

SCRIPTS = Path(gemcut.__file__).parents[1] / "bin"


def run(*words, cwd, **options):
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True, **options)


def test_the_command_verifies_a_kernel_outside_the_checkout(tmp_path):
    flags = "--m 64 --n 48 --k 32 --type fp16 --activation silu --target mi300x --json"
    done = run(SCRIPTS / "gemcut", "run", "gemm", *flags.split(), cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (result["status"], result["checked_elements"]) == ("pass", 64 * 48)
    assert run(SCRIPTS / "gemcut", "run", "gemm", cwd=tmp_path).returncode == 2


def test_gemcut_opt_runs_a_pass(tmp_path):
    unused = "func.func @f() { %c = arith.constant 1 : i32\n return }"
    done = run(SCRIPTS / "gemcut-opt", "--canonicalize", cwd=tmp_path, input=unused)
    assert "func.func @f" in done.stdout and "arith" not in done.stdout


def test_a_c_program_builds_against_the_wheel(tmp_path):
    (tmp_path / "version.c").write_text(
        "#include <gemcut-c/gemcut.h>\n#include <stdio.h>\n"
        "int main(void) { puts(gemcutVersion()); }"
    )
    folder = gemcut.get_library_dir()
    flags = f"-I{gemcut.get_include()}", f"-L{folder}", f"-Wl,-rpath,{folder}"
    run("cc", "version.c", *flags, "-lgemcut-runtime", cwd=tmp_path, check=True)
    assert run("./a.out", cwd=tmp_path).stdout == gemcut.__version__ + "\n"


def test_the_wheel_is_manylinux_and_has_one_copy_of_llvm():
    installed = importlib.metadata.distribution("gemcut")
    assert "Tag: py3-none-manylinux_2_34_" in installed.read_text("WHEEL")
    large = [x.name for x in installed.files if (x.size or 0) > 2_000_000]
    assert large == ["libgemcut.so"]


def test_a_missing_program_is_named(tmp_path):
    elsewhere = os.environ | {"GEMCUT_LIBRARY_DIR": str(tmp_path)}
    done = run(sys.executable, SCRIPTS / "gemcut", cwd=tmp_path, env=elsewhere)
    assert done.returncode == 1 and done.stderr.startswith("gemcut: cannot run ")
