"""Runs a block's file as `python FILE` would, but for two things.

The work directory can be imported from wherever the file lies, and an exit code outside 0-255
becomes 1 rather than wrapping round, perhaps to success.
"""


def _run() -> None:
    import os
    import sys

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
