import asyncio
import inspect
from pathlib import Path

import pytest
from staging import STAGE, stage_package

stage_package()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    asyncio.run(asyncio.wait_for(test(**arguments), 400))
    return True


@pytest.fixture(autouse=True)
def own_folders(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(STAGE))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    # Shared, since matplotlib takes seconds to fill a new cache.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path_factory.mktemp("temporary")))


@pytest.fixture
def whole_prints(tmp_path_factory, monkeypatch):
    """Stops the timer on which ipykernel flushes, so that AutoGen's output can be compared.

    The timer may fire in the middle of a print, and AutoGen puts a newline between the halves.
    cellkeep sets the interval anew for its own kernels.
    """
    startup = tmp_path_factory.mktemp("startup") / "startup.py"
    startup.write_text("__import__('ipykernel.iostream').iostream.OutStream.flush_interval = 3600")
    monkeypatch.setenv("PYTHONSTARTUP", str(startup))


@pytest.fixture
def appears():
    """Waits until a block has made a file, which shows how far it has got."""

    async def wait(path):
        while not Path(path).exists():
            await asyncio.sleep(0.01)

    return wait
