"""Run code block by block in a live Jupyter kernel, on the host or in a container."""

from . import _native
from ._async import AsyncExecutor
from ._blocks import Block, SkippedCodeWarning, extract_blocks, split_script
from ._errors import (
    BusyError,
    DisconnectedError,
    Error,
    InvalidError,
    NotStartedError,
    OperationCancelledError,
    ToolRefusedError,
    UnavailableError,
    UnsupportedError,
)
from ._exporting import Difference, ExportReport, InputFile
from ._files import FileInfo, FileList
from ._history import History, Step
from ._notebook import Notebook
from ._options import Options
from ._pool import AsyncPool, Pool
from ._results import Change, CodeError, Event, Result, Rollback, ToolCall
from ._saving import SaveReport
from ._sync import Executor
from ._tools import Tool

__version__: str = _native.version()

__all__ = [
    "AsyncExecutor",
    "AsyncPool",
    "Block",
    "BusyError",
    "Change",
    "CodeError",
    "Difference",
    "DisconnectedError",
    "Error",
    "Event",
    "Executor",
    "ExportReport",
    "FileInfo",
    "FileList",
    "History",
    "InputFile",
    "InvalidError",
    "NotStartedError",
    "Notebook",
    "OperationCancelledError",
    "Options",
    "Pool",
    "Result",
    "Rollback",
    "SaveReport",
    "SkippedCodeWarning",
    "Step",
    "Tool",
    "ToolCall",
    "ToolRefusedError",
    "UnavailableError",
    "UnsupportedError",
    "extract_blocks",
    "split_script",
]
