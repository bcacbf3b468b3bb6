"""The part of an executor that never waits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from ._blocks import Block, as_block
from ._errors import InvalidError, NotStartedError, UnsupportedError
from ._handle import Handle
from ._local import LocalHandle
from ._operations import Operation, execute
from ._options import Options
from ._results import Result
from ._saving import SaveReport, report_from
from ._tools import Approve, Toolbox, Tools

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


def new_handle(
    url: str | None, token: str | None, options: Mapping[str, Any], toolbox: Toolbox
) -> Handle:
    if url is not None:
        from ._remote.handle import RemoteHandle  # Only now, since httpx is slow to import.

        return RemoteHandle.new(url, token, options, toolbox)
    if token is not None:
        raise InvalidError("token is for a server: give its url too")
    return LocalHandle.new(options, toolbox)


class BaseExecutor:
    def __init__(
        self,
        *,
        tools: Tools | None = None,
        approve: Approve | None = None,
        name: str | None = None,
        url: str | None = None,
        token: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Check the options. Nothing runs before `start`, or the `with` statement.

        With a `name`, `cellkeep watch` and the `session` verbs reach the executor. With a `url`,
        code runs on that `cellkeep serve`, which checks the options at the start.
        """
        toolbox = Toolbox.of(tools, approve)
        if name is None:
            self._attach(new_handle(url, token, options, toolbox))
        elif url is not None or token is not None:
            raise InvalidError("name is for an executor on this machine, and does not go with url")
        else:
            from ._named import NamedHandle  # Only now, to keep the package quick to import.

            self._attach(NamedHandle(name, options, toolbox))

    def _attach(self, handle: Handle) -> None:
        self._handle = handle
        self._cancels = 0

    @classmethod
    def _adopt(cls, handle: Handle) -> Self:
        executor = cls.__new__(cls)
        executor._attach(handle)
        return executor

    def cancel(self) -> None:
        """End the operation under way, and never a later one. Safe from any thread."""
        self._cancels += 1
        self._handle.cancel()

    def send_input(self, line: str | None) -> None:
        """Answer the latest event of type "input". None is end of file."""
        self._handle.send_input(line)

    @property
    def tools(self) -> Mapping[str, Callable[..., Any]]:
        """The functions that code can call, by name."""
        tools = self._toolbox.tools
        return MappingProxyType({name: tool.function for name, tool in tools.items()})

    def set_tools(self, tools: Tools) -> None:
        """Replace all of them. Variables stay, and code has the new ones from the next block on."""
        self._handle.set_tools(Toolbox.of(tools, self._toolbox.approve))

    @property
    def _toolbox(self) -> Toolbox:
        return self._handle.tool_server.toolbox

    def can_run(self, language: str | None) -> bool:
        """Whether the started executor runs blocks with this tag."""
        return self._handle.can_run(language)

    def describe(self) -> dict[str, Any]:
        """What runs and where: the language, interpreter, container, kernelspec and more."""
        return self._handle.describe()

    @property
    def work_dir(self) -> Path:
        """The work directory on the host."""
        description = self.describe()
        if "url" in description:
            raise UnsupportedError(
                "the work directory is on the server: use put_file, get_file and list_files"
            )
        if not (path := description["work_dir"]):
            raise NotStartedError("the work directory is known once the executor has started")
        return Path(path)

    @property
    def resumed(self) -> SaveReport | None:
        """What the option `resume` brought back, once the executor has started."""
        answer = self.describe()["resumed"]
        return report_from(answer, "not_restored") if answer else None

    @property
    def last_result(self) -> Result | None:
        """The latest block's result, even if Ctrl-C or a cancelled task kept it from its caller."""
        return self._handle.last_result

    def _each(
        self, blocks: Iterable[str | Block], results: list[Result], keep_going: bool
    ) -> Iterator[Operation[Result]]:
        """The operations of `run_all`, for as long as the results so far allow."""
        if isinstance(blocks, str):
            raise TypeError("run_all takes a list of blocks; see run and extract_blocks")
        cancels = self._cancels
        # All are checked first, so that a bad block cannot cost the results of earlier ones.
        checked = [as_block(block) for block in blocks]
        for block in checked:
            self._handle.check_block(block)
        for block in checked:
            yield execute(block)
            allowed = block.may_fail and results[-1].status == "error"
            # A cancel that falls between two blocks is still meant for the list.
            cancelled = results[-1].status == "cancelled" or self._cancels != cancels
            if cancelled or not (results[-1].ok or allowed or keep_going):
                return
