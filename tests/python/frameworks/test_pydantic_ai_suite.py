"""Pydantic AI's own tests of a workspace."""

import asyncio

import pytest
from cellkeep.pydantic_ai import CellkeepExecutor
from pydantic_ai.workspaces import conformance


class TestInAContainer(conformance.WorkspaceBackendSuite):
    @pytest.fixture(scope="class")
    @classmethod
    def anyio_backend(cls):
        return "asyncio"

    @pytest.fixture(scope="class")
    @classmethod
    def fresh_backend(cls, closed, nothing_left_by_class):
        made = []

        def make():
            made.append(CellkeepExecutor(**closed))
            return made[-1]

        yield make
        for backend in made:
            asyncio.run(backend.stop())

    @pytest.fixture(scope="class")
    @classmethod
    def backend(cls, fresh_backend):
        return fresh_backend()

    @pytest.fixture
    def attach_backend(self):
        return CellkeepExecutor

    @pytest.fixture
    def destroy_environment(self):
        return CellkeepExecutor.stop
