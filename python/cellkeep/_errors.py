"""Failures of cellkeep itself. What executed code does is a result, never one of these."""


class Error(Exception):
    """The base of cellkeep's exceptions."""


class InvalidError(Error, ValueError):
    """A bad argument, option or input."""


class UnavailableError(Error, RuntimeError):
    """A kernel, interpreter, engine, image or resource cannot be had."""


class NotStartedError(Error, RuntimeError):
    """The executor must be started first."""


class BusyError(Error, RuntimeError):
    """Another operation is under way."""


class OperationCancelledError(Error, RuntimeError):
    """`cancel` or `stop` ended an operation other than a block."""


class UnsupportedError(Error, RuntimeError):
    """This executor cannot do that."""


class DisconnectedError(Error, ConnectionError):
    """A server was lost in the midst of an operation, which may have been carried out."""


class ToolRefusedError(Error):
    """For a tool, or `approve`, to raise. The block gets a PermissionError with its message."""


BY_STATUS: dict[int, type[Exception]] = {
    1: InvalidError,
    2: UnavailableError,
    3: NotStartedError,
    4: BusyError,
    5: OperationCancelledError,
    6: UnsupportedError,
    7: MemoryError,
}
