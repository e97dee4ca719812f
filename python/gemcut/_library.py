"""Binds the C API of `gemcut-c/gemcut.h`."""

import ctypes
import functools
import os
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from ._errors import BadInput, Error, NoDevice
from ._installation import get_library_dir

API_VERSION = 2
SIMULATED_TARGET = "gfx942"

# The values of GemcutPlatform.
HIP = 1
CUDA = 2

_EXCEPTIONS: dict[int, type[Exception]] = {2: BadInput, 3: NoDevice, 4: MemoryError}

# Each function's result and arguments. Only a status is returned as a c_int.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "gemcutLastError": (c_char_p,),
    "gemcutProblemParse": (c_int, c_char_p, c_void_p),
    "gemcutProblemFromMlir": (c_int, c_char_p, c_size_t, c_char_p, c_void_p),
    "gemcutProblemDestroy": (None, c_void_p),
    "gemcutOptionsCreate": (c_int, c_void_p),
    "gemcutOptionsDestroy": (None, c_void_p),
    "gemcutOptionsSetTarget": (c_int, c_void_p, c_char_p),
    "gemcutOptionsSetSchedule": (c_int, c_void_p, c_char_p),
    "gemcutOptionsSetMaxWorkspace": (c_int, c_void_p, c_uint64),
    "gemcutOptionsSetSplitK": (c_int, c_void_p, c_int64),
    "gemcutOptionsSetTuningTable": (c_int, c_void_p, c_char_p),
    "gemcutListDispatches": (c_int, c_void_p, c_void_p, c_void_p),
    "gemcutStringsCount": (c_size_t, c_void_p),
    "gemcutStringsAt": (c_char_p, c_void_p, c_size_t),
    "gemcutStringsDestroy": (None, c_void_p),
    "gemcutTestbedCreate": (c_int, c_int, c_int, c_void_p),
    "gemcutTune": (c_int, c_void_p, c_void_p, c_void_p, c_int64),
    "gemcutCompile": (c_int, c_void_p, c_void_p, c_void_p),
    "gemcutPlanDestroy": (None, c_void_p),
    "gemcutPlanJson": (c_char_p, c_void_p),
    "gemcutPlanLoad": (c_int, c_char_p, c_void_p),
    "gemcutPlanSave": (c_int, c_void_p, c_char_p),
    "gemcutPlanWithSizes": (c_int, c_void_p, c_char_p, c_size_t, c_void_p),
    "gemcutSimulate": (c_int, c_void_p, c_char_p, c_size_t),
    "gemcutSimulatePreparation": (c_int, c_void_p, c_char_p, c_size_t),
    "gemcutPlanLaunchesNeedBuffer": (c_uint32, c_void_p, c_size_t),
    "gemcutModulePrepare": (c_int, c_void_p, c_char_p, c_size_t, c_void_p),
    "gemcutDeviceTarget": (c_int, c_int, c_int, c_void_p),
    "gemcutModuleLoadOn": (c_int, c_void_p, c_int, c_void_p),
    "gemcutModuleDestroy": (None, c_void_p),
    "gemcutModuleLaunch": (c_int, c_void_p, c_char_p, c_size_t, c_void_p),
    "gemcutModuleLaunchAt": (c_int, c_void_p, *(c_char_p, c_size_t) * 2, c_void_p),
}


@functools.cache
def library() -> ctypes.CDLL:
    """Loads the libraries. Calls into them release the interpreter's lock."""
    folder = Path(get_library_dir())
    try:
        # Once this is loaded, the compiler's library finds it under any name.
        ctypes.CDLL(str(folder / "libgemcut-runtime.so"))
        loaded = ctypes.CDLL(str(folder / "libgemcut.so"))
    except OSError as error:
        raise Error(
            f"cannot load Gemcut's libraries: {error}. Install the package with pip, "
            "or set GEMCUT_LIBRARY_DIR to a build's lib folder."
        ) from error
    loaded.gemcutApiVersion.restype = c_uint32
    if loaded.gemcutApiVersion() < API_VERSION:
        raise Error(f"the libraries in {folder} are older than this package")
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def check(status: int) -> None:
    if status:
        message = library().gemcutLastError().decode(errors="replace")
        raise _EXCEPTIONS.get(status, Error)(message)


def create(function: Any, *arguments: object) -> c_void_p:
    """Calls a function whose last argument receives a handle."""
    handle = c_void_p()
    check(function(*arguments, ctypes.byref(handle)))
    return handle


def c_string(text: str, name: str) -> bytes:
    if not isinstance(text, str) or "\0" in text:
        raise BadInput(f"{name} must be a string without NUL, not {text!r}")
    return os.fsencode(text)


@functools.cache
def target_of_gpu(platform: int, ordinal: int) -> str:
    target = c_char_p()
    check(library().gemcutDeviceTarget(platform, ordinal, ctypes.byref(target)))
    return (target.value or b"").decode()
