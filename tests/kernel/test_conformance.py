"""jupyter_kernel_test's checks of the ordinary protocol."""

import jupyter_kernel_test
import pytest

pytestmark = pytest.mark.usefixtures("registered")


class TestConformance(jupyter_kernel_test.KernelTests):
    kernel_name = "cellkeep"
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
