"""The tool `fork`."""

import pytest


@pytest.mark.parametrize("place", [["--sandbox"], []], ids=["sandbox", "host"])
def test_a_fork_stays_apart_from_the_work_directory_even_after_a_save(serve, tmp_path, place):
    flags = (*place, "--state-dir", str(tmp_path / "state"))
    first = serve(*flags)
    first.run("import os; x = 1; path = os.path.abspath('data'); open(path, 'w').write('source')")
    assert "'other'" in first.succeed("fork", name="other")
    change = "x += 1; open(path, 'a').write('!'); print(x, open(path).read())"
    assert first.succeed("execute", code=change, session="other").startswith("2 source!")
    assert first.close() == 0

    second = serve(*flags)
    assert "3 source!!" in second.run(change, session="other")
    assert (second.work_dir / "data").read_text() == "source"
    for name in "other", "default":
        second.succeed("close_session", session=name)
    assert not list(tmp_path.glob("state/*/*"))


def test_a_fork_begins_at_a_step_and_a_failed_one_frees_its_name(serve):
    client = serve()
    client.run("x = 1")
    client.run("x = 2")
    assert "already" in client.fail("fork", name="default")
    assert "99" in client.fail("fork", name="other", step=99)
    client.succeed("fork", name="other", step=1)
    assert client.run("x", session="other").strip() == "1"
