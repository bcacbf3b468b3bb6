"""Starts the stock kernel, or exits with the code that says this interpreter has none."""

import sys

sys.path[:] = [entry for entry in sys.path if entry]
try:
    from ipykernel import kernelapp
except ImportError as error:
    print(error, file=sys.stderr)
    sys.exit(78)
kernelapp.launch_new_instance()
