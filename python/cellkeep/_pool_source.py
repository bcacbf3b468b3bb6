"""Where a pool's executors come from: this process, another one, or a cluster."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ._handle import Handle


class Source(ABC):
    @abstractmethod
    def ready(self) -> int: ...

    @abstractmethod
    def take(self, timeout: float | None) -> Handle:
        """Ctrl-C can end the wait."""

    @abstractmethod
    async def take_async(self, timeout: float | None) -> Handle: ...

    @abstractmethod
    def close(self) -> None: ...

    def for_other_processes(self) -> Source:
        """One with the same executors, which can be pickled, and works after `os.fork`."""
        return self
