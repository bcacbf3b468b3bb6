"""Runs a block's file as `python FILE` would, but for three things.

The work directory can be imported from wherever the file lies. An exit code outside 0-255 becomes 1
rather than wrapping round, perhaps to success. And multiprocessing forks, as before Python 3.14,
since a worker that is started otherwise runs the whole block again.
"""


def _run() -> None:
    import os
    import sys

    class ForkByDefault:
        """Waits for multiprocessing, whose import would slow every block down."""

        def find_spec(self, name: str, path: "list[str] | None", target: object = None) -> object:
            if name != "multiprocessing.context":
                return None
            from importlib.machinery import PathFinder
            from typing import Any

            spec: Any = PathFinder.find_spec(name, path)
            execute = spec.loader.exec_module

            def execute_then_choose(context: Any) -> None:
                execute(context)
                context._default_context._default_context = context._concrete_contexts["fork"]

            spec.loader.exec_module = execute_then_choose
            return spec

    if sys.version_info >= (3, 14):
        sys.meta_path.insert(0, ForkByDefault())  # type: ignore[arg-type]
    del sys.argv[0]
    path = sys.argv[0]
    folders = list(dict.fromkeys([os.path.dirname(path), os.getcwd()]))
    sys.path[:] = folders + [entry for entry in sys.path if entry]
    names = globals()
    del names["_run"]
    names.update(__file__=path, __doc__=None)
    try:
        if sys.argv[1:]:  # The disk had no room for the file.
            source = os.fsencode(sys.argv.pop())
        else:
            with open(path, "rb") as file:
                source = file.read()
        exec(compile(source, path, "exec"), names)
    except SystemExit as request:
        if isinstance(request.code, int) and not 0 <= request.code <= 255:
            sys.exit(1)
        raise
    except BaseException as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)


_run()
