"""The exceptions that the package raises."""


class Error(RuntimeError):
    """Gemcut, a kernel or a driver failed."""


class BadInput(Error, ValueError):
    """An argument is malformed, or asks for what Gemcut does not support."""


class NoDevice(Error):
    """There is no such GPU, or it cannot run the plan's target."""
