"""LangChain's own tests of a sandbox."""

import pytest
from cellkeep.deepagents import CellkeepExecutor
from langchain_tests.integration_tests import sandboxes


class TestInAContainer(sandboxes.SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, closed, nothing_left_by_class):
        with CellkeepExecutor(**closed) as sandbox:
            yield sandbox
