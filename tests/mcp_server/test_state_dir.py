def test_sessions_outlast_the_server_until_they_are_closed(serve, tmp_path):
    flags = ("--state-dir", str(tmp_path / "state"))
    first = serve(*flags)
    first.run("x = 6 * 7", session="work")
    assert first.close() == 0

    second = serve(*flags)
    listed = second.succeed("variables", session="work")
    assert "42" in listed and "resumed the saved session 'work'" in listed
    second.succeed("close_session", session="work")
    assert not list(tmp_path.glob("state/*/*"))
    second.fail("variables", session="work")
