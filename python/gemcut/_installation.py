"""Finds what the wheel holds beside Python: libraries, headers and commands."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

_PACKAGE = Path(__file__).parent


def get_include() -> str:
    """The folder for a C compiler's -I, which has `gemcut-c/`."""
    return str(_PACKAGE / "include")


def get_library_dir() -> str:
    """The folder of `libgemcut.so` and `libgemcut-runtime.so`."""
    return os.environ.get("GEMCUT_LIBRARY_DIR") or str(_PACKAGE / "lib")


def program() -> Path:
    return Path(get_library_dir(), "..", "bin", "gemcut")


def run_command() -> NoReturn:
    """Becomes the program, which goes by the name under which it was called."""
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program(), sys.argv)
    except OSError as error:
        sys.exit(f"gemcut: cannot run {program()}: {error.strerror}")
