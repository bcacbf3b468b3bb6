"""jupyter_kernel_test's checks of the ordinary protocol."""

import json
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import jupyter_kernel_test

from .harness import PACKAGE


class TestConformance(jupyter_kernel_test.KernelTests):
    kernel_name = "cellkeep-conformance"
    language_name = "python"
    file_extension = ".py"
    code_hello_world = "print('hello, world')"
    code_stderr = "import sys; print('trouble', file=sys.stderr)"
    completion_samples = ({"text": "zi", "matches": {"zip"}},)
    complete_code_samples = ("1", "def f():\n    pass\n\n")
    incomplete_code_samples = ("for x in y:", "s = '''open")
    invalid_code_samples = ("import = 3",)
    code_page_something = "len?"
    code_generate_error = "1 / 0"
    code_execute_result = ({"code": "6 * 7", "result": "42"}, {"code": "6 * 8", "result": "48"})
    code_display_data = (
        {"code": "from IPython.display import HTML; display(HTML('<b>'))", "mime": "text/html"},
    )
    code_history_pattern = "6 ? 7"
    supported_history_operations = ("tail", "range", "search")
    code_inspect_sample = "zip"
    code_clear_output = "from IPython.display import clear_output; clear_output()"

    @classmethod
    def setUpClass(cls):
        with tempfile.TemporaryDirectory() as root:
            folder = Path(root, "kernels", cls.kernel_name)
            folder.mkdir(parents=True)
            command = [sys.executable, "-B", str(PACKAGE), "-f", "{connection_file}"]
            spec = {"argv": command, "display_name": "cellkeep", "language": "python"}
            (folder / "kernel.json").write_text(json.dumps(spec))
            with mock.patch.dict(os.environ, JUPYTER_PATH=root):
                super().setUpClass()
