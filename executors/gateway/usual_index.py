"""Run by the build: prints the hosts of the index that pip uses when it is told nothing."""

import glob
import importlib
import sys
import sysconfig

# An environment without pip may still have the wheel from which venv would install it.
for folder in (sysconfig.get_path("stdlib") + "/ensurepip/_bundled", "/usr/share/python-wheels"):
    sys.path += glob.glob(f"{folder}/pip-*.whl")
index = importlib.import_module("pip._internal.models.index").PyPI
print(index.netloc, index.file_storage_domain)
