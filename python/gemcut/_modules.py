"""Loads a plan on a GPU that is known by its number, as DLPack and PyTorch know it.

The C API loads on the calling thread's device, so a thread is set up for that.
"""

import contextlib
import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_void_p

from ._dlpack import Place
from ._errors import NoDevice
from ._library import CUDA, HIP, create, library

# The variable and the files that the runtime goes by.
_DRIVERS: dict[int | None, tuple[str, list[str]]] = {
    CUDA: ("GEMCUT_CUDA_LIBRARY", ["libcuda.so.1"]),
    HIP: ("GEMCUT_HIP_LIBRARY", [f"libamdhip64.so{v}" for v in (".7", ".6", ".5", "")]),
}


def _loaded_driver(place: Place) -> ctypes.CDLL:
    """Whoever made a tensor there has loaded it, and a second copy would not do."""
    variable, files = _DRIVERS[place.platform]
    for file in [os.environ[variable]] if os.environ.get(variable) else files:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(file, os.RTLD_NOLOAD)
    raise NoDevice(
        f"the process has loaded no driver for {place}; {variable} can name it"
    )


def _load_here(plan: c_void_p, place: Place) -> c_void_p:
    driver = _loaded_driver(place)
    if place.platform == HIP:
        status = driver.hipSetDevice(place.ordinal)
    else:
        device, context = c_int(), c_void_p()
        status = (
            driver.cuDeviceGet(byref(device), place.ordinal)
            or driver.cuDevicePrimaryCtxRetain(byref(context), device)
            or driver.cuCtxSetCurrent(context)
        )
    if status:
        raise NoDevice(f"cannot use {place}: its driver gives the status {status}")
    return create(library().gemcutModuleLoad, plan)


def load_module(plan: c_void_p, place: Place) -> c_void_p:
    """The module is never unloaded, because a captured graph may still hold it."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_load_here, plan, place).result()
