"""LangChain's own tests of a sandbox."""

from importlib.metadata import version

import pytest
from cellkeep.deepagents import CellkeepExecutor
from langchain_tests.integration_tests import sandboxes

# langchain-tests 1.1.9 is written for deepagents 0.6, with which these pass too. They ask for the
# opposite of what BackendProtocol says in 0.7, and of what its BaseSandbox does.
RELATIVE = "glob's paths are absolute: relative ones would get round deny rules"
CHANGED_IN_0_7 = {
    "test_glob": RELATIVE,
    "test_glob_basic_pattern": RELATIVE,
    "test_glob_hidden_files_explicitly": RELATIVE,
    "test_glob_with_character_class": RELATIVE,
    "test_glob_with_question_mark": RELATIVE,
    "test_glob_with_directories": "glob matches no folders",
    "test_write_existing_file_fails": "write replaces a file, as the model is told",
}


@pytest.fixture(autouse=True)
def expect_changes(request):
    reason = CHANGED_IN_0_7.get(request.node.name)
    if reason and not version("deepagents").startswith("0.6."):
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))


class TestInAContainer(sandboxes.SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, closed, nothing_left_by_class):
        with CellkeepExecutor(**closed) as sandbox:
            yield sandbox
