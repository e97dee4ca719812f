"""GEMMs, convolutions and attention, compiled for exactly the given tensors.

Tensors pass through DLPack. Those on a GPU run there, and those on the host run in
a simulator of an AMD GPU. `gemcut.torch` is the backend for `torch.compile`.
"""

from ._attention import attention, attention_backward
from ._buffers import Buffer
from ._dlpack import SupportsDLPack
from ._errors import BadInput, Error, NoDevice
from ._operations import Activation, conv, matmul
from ._plan import Kernel, Plan, PreparedPlan, compile, device_target, load
from ._tuning import Dispatch, dispatches, tune

__all__ = [
    "Activation",
    "BadInput",
    "Buffer",
    "Dispatch",
    "Error",
    "Kernel",
    "NoDevice",
    "Plan",
    "PreparedPlan",
    "SupportsDLPack",
    "attention",
    "attention_backward",
    "compile",
    "conv",
    "device_target",
    "dispatches",
    "load",
    "matmul",
    "tune",
]
