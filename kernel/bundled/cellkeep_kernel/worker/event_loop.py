"""The session's event loop. It runs only in a block that awaits, but any block can give it tasks.

It is made on first use, since each checkpoint has to look at its descriptors.
"""

from __future__ import annotations

import os
import threading
from functools import wraps
from typing import Any


class SessionLoop:
    def __init__(self) -> None:
        self.loop: Any = None
        self.is_inherited = False  # In a block's child, which shares the loop's descriptors.
        self.cancelling = False

    def get(self) -> Any:
        import asyncio

        if running := asyncio._get_running_loop():  # As nest_asyncio allows.
            return running
        # A block may have closed it, or given it to a thread.
        if self.loop is None or self.loop.is_closed() or self.loop.is_running():
            self.loop = asyncio.new_event_loop()
        return self.loop

    def run(self, coroutine: Any) -> Any:
        """Run a block that awaits. An interrupt cancels it, or it would resume in a later one."""
        import asyncio

        loop = self.get()
        asyncio.set_event_loop(loop)
        task = loop.create_task(coroutine)
        try:
            while not task.done():
                try:
                    loop.run_until_complete(task)
                except KeyboardInterrupt:
                    self.cancelling = True
                    task.cancel()
                except SystemExit:  # Another task's. It reaches whoever awaits that one.
                    pass
            return task.result()
        finally:
            self.cancelling = False

    def is_in_reach(self) -> bool:
        return not self.is_inherited and threading.current_thread() is threading.main_thread()

    def offer_to(self, asyncio: Any) -> None:
        """Stand in where asyncio has no loop. get_running_loop() still says that none runs,
        because that is how asyncio.run() and libraries tell that they may run one."""
        create_on_running_loop = asyncio.create_task

        @wraps(create_on_running_loop)
        def create_task(coro: Any, **options: Any) -> Any:
            if asyncio._get_running_loop() or not self.is_in_reach():
                return create_on_running_loop(coro, **options)
            return self.get().create_task(coro, **options)

        asyncio.create_task = asyncio.tasks.create_task = create_task
        os.register_at_fork(after_in_child=lambda: setattr(self, "is_inherited", True))

        # ensure_future, gather and Future all ask the policy, whose name is private from 3.14.
        events = asyncio.events
        policy = (
            vars(events).get("_BaseDefaultEventLoopPolicy") or events.BaseDefaultEventLoopPolicy
        )
        get_current_loop = policy.get_event_loop

        def get_event_loop(own: Any) -> Any:
            current = own._local._loop
            if self.is_in_reach() and (current is None or current.is_closed()):
                own.set_event_loop(self.get())
            return get_current_loop(own)

        policy.get_event_loop = get_event_loop
