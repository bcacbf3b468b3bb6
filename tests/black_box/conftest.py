import os
import shlex

import pytest
from suites import PYTHON


@pytest.fixture
def place_flags(request):
    """The flags for a place, by its name. "remote" is whatever a test bed has set up."""

    def flags(name):
        if name == "docker":
            return ["--docker", "--image", request.getfixturevalue("docker_image")]
        if name == "remote":
            return shlex.split(os.environ["CELLKEEP_TEST_REMOTE_FLAGS"])
        if name == "newest":
            python = os.environ.get("CELLKEEP_TEST_NEWEST_PYTHON")
            return ["--python", python or pytest.skip("the newest Python is not installed")]
        return {
            "host": ["--python", PYTHON],
            "debian": ["--python", "/usr/bin/python3"],
            "sandbox": ["--sandbox", "--python", PYTHON],
        }[name]

    return flags
