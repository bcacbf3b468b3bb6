"""Drop-in replacements for AutoGen's code executors. They need the extra `autogen`."""

try:
    from autogen_ext.code_executors._common import CommandLineCodeResult
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "cellkeep.autogen needs AutoGen: install cellkeep with the extra [autogen]", name=error.name
    ) from error

from ._docker import DockerCommandLineCodeExecutor
from ._docker_jupyter import DockerJupyterCodeExecutor, DockerJupyterCodeResult, DockerJupyterServer
from ._jupyter import JupyterCodeExecutor, JupyterCodeResult
from ._local import LocalCommandLineCodeExecutor

__all__ = [
    "CommandLineCodeResult",
    "DockerCommandLineCodeExecutor",
    "DockerJupyterCodeExecutor",
    "DockerJupyterCodeResult",
    "DockerJupyterServer",
    "JupyterCodeExecutor",
    "JupyterCodeResult",
    "LocalCommandLineCodeExecutor",
]
