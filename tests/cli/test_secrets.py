"""Secrets stay out of saves and exports, and nothing else is taken for one."""

import json
import subprocess
from pathlib import Path

import pytest

WITH_BLANKS = Path(__file__).with_name("saved_with_blanks.cellkeep")
KEY = "sk-0123456789abcdef"
SECRETS = {
    "OPENAI_API_KEY": KEY,
    "PGPASSWORD": "hunter2",
    "clientSecret": 'it\'s "quoted\\"',
    "DATABASE_URL": "postgres://postgres:postgres@db/shop",
    "WAREHOUSE": "jdbc:postgresql://db/shop?user=me&password=letmein",
    "TLS_KEY": "-----BEGIN KEY-----\nfirst0line0of0the0key\nlast0line\n-----END KEY-----",
}
PLAIN = {
    "STAGE": "production",
    "TOKENIZERS_PARALLELISM": "parallelism",
    "KEYBOARD": "dvorak-programmer",
    "SSH_KEY": "~/.ssh/id_ed25519",
    "API_KEY_FILE": "keys/first",
    "TOKEN_URL": "https://example.org/token",
    "SORT_KEY": "customer_id",
    "USE_TOKEN": "false",
    "WORD": "postgres",
}


def flags(option, variables):
    return [f"--{option}={name}={value}" for name, value in variables.items()]


def unpacked(command, name):
    return subprocess.check_output(["zstd", "-dc", command.folder / name])


@pytest.mark.parametrize("inherited", [False, True])
def test_only_secrets_are_blanked(command, inherited):
    variables = SECRETS | PLAIN
    command.env |= variables if inherited else {}
    given = ["--inherit-env"] if inherited else flags("env", variables)
    code = f"import os\nfor name in {[*variables, 'PIN']}: print(repr(os.environ[name]))"
    command("run", *given, "--secret", "PIN=7a91", "-c", code, "-o", "a.ipynb")
    lines = command.notebook("a.ipynb").cells[0].outputs[0].text.splitlines()
    blanks = [f"'${name}" for name in SECRETS]
    assert [line[: len(blank)] for line, blank in zip(lines, blanks, strict=False)] == blanks
    assert lines[len(SECRETS) :] == [*map(repr, PLAIN.values()), "'$PIN'"]


def test_a_key_of_many_lines_and_a_password_out_of_its_url_are_found(command):
    given = flags("env", {"TLS_KEY": SECRETS["TLS_KEY"], "QUEUE": "amqp://u:long-password@h"})
    code = "import os; print(os.environ['TLS_KEY'], os.environ['QUEUE'][9:22])"
    assert "long-password" in command("run", *given, "-c", code, "-o", "a.ipynb").stdout
    text = (command.folder / "a.ipynb").read_text()
    assert "0line" not in text and "long-password" not in text


def test_a_secret_too_short_to_find_is_refused(command):
    assert "--secret PIN cannot be told" in command.refuses("run", "--secret=PIN=12", "-c", "1")


def test_a_blanked_record_replays_to_the_same_answer_or_fails(command):
    command("session", "start", "s", "--secret", f"A={KEY}")
    blocks = [f"key = '''{KEY}\\t$A'''; 1 / 0", "print(key); len(key)"]
    words = [word for block in blocks for word in ("-c", block)]
    command("run", "--session", "s", *words, "--keep-going", "-o", "run.ipynb", code=1)
    command("session", "export", "s", "export.ipynb")
    command("session", "save", "s", "a.cellkeep")
    assert KEY.encode() not in unpacked(command, "a.cellkeep")
    command("session", "start", "t", "--resume", "a.cellkeep")
    command("session", "export", "t", "resumed.ipynb")
    for name in ("run.ipynb", "export.ipynb", "resumed.ipynb"):
        assert KEY not in json.dumps(command.notebook(name))
        replayed = command.json("run", name, "--secret", f"A={KEY}")
        assert replayed[-1]["output"] == f"{KEY}\t$A\n{len(KEY) + 3}\n"
    assert "KeyError: 'A'" in command.json("run", "resumed.ipynb", code=1)[-1]["output"]


@pytest.mark.parametrize("secret", [KEY, "7a91"])
def test_a_file_full_of_a_secret_is_saved(command, secret):
    given = ("--temporary-work-dir", "--secret", f"A={secret}")
    make = "import os; key = os.environ['A']; text = f'1,{key}\\n' * 200; other = 1"
    command("session", "start", "s", *given)
    command("run", "--session", "s", "-c", make, "-c", "open('a.csv', 'w').write(text * 1000)")
    command("session", "save", "s", "a.cellkeep")
    assert f",{secret}\n".encode() not in unpacked(command, "a.cellkeep")
    check = "open('a.csv').read() == text * 1000 == f'1,{key}\\n' * 200_000 and key"
    assert f"'{secret}'" in command("run", *given, "--resume", "a.cellkeep", "-c", check).stdout
    check = "other, 'key' in dir(), 'text' in dir(), os.listdir()"
    without = command("run", "--temporary-work-dir", "--resume", "a.cellkeep", "-c", check)
    assert "(1, False, False, [])" in without.stdout


@pytest.mark.parametrize("given", [[], ["--inherit-env"]])
def test_code_gets_a_proxy_s_password_only_by_name(command, given):
    url = "http://me:pass@word@127.0.0.1:9"
    command.env |= dict.fromkeys(("HTTPS_PROXY", "http_proxy", "npm_config_proxy"), url)
    code = f"import os; print(os.environ['http_proxy'], [*os.environ.values()].count({url!r}))"
    done = command("run", *given, "-c", code)
    assert done.stdout == "http://127.0.0.1:9 0\n"
    assert "HTTPS_PROXY" in done.stderr and "is kept from code" in done.stderr
    assert command("run", *given, "--secret", "http_proxy", "-c", code).stdout == f"{url} 1\n"


def test_an_ordinary_value_is_saved_as_it_is(command):
    given = ("--temporary-work-dir", "--env", "STAGE=production")
    code = "stage = 'production'; open('a.csv', 'w').write(f'1,{stage}\\n' * 200_000)"
    command("session", "start", "s", *given)
    command("run", "--session", "s", "-c", code)
    command("session", "save", "s", "a.cellkeep")
    command("session", "start", "t", "--temporary-work-dir", "--resume", "a.cellkeep")
    count = command("run", "--session", "t", "-c", "open('a.csv').read().count(stage)")
    assert count.stdout.startswith("200000\n")
    command("session", "export", "t", "a.ipynb")
    assert command.notebook("a.ipynb").cells[0].source == code


def test_a_save_in_which_every_variable_was_a_secret_opens_whole(command):
    """Version 0.1.0 made the file, with these variables."""
    given = flags("env", {"STAGE": "production", "API_KEY": KEY})
    command("session", "start", "s", *given, "--temporary-work-dir", "--resume", WITH_BLANKS)
    seen = command("run", "--session", "s", "-c", "print(stage, key, open('both').read())")
    assert seen.stdout.startswith(f"production {KEY} production {KEY}\n")
    command("session", "export", "s", "a.ipynb")
    source = command.notebook("a.ipynb").cells[0].source
    assert "stage = 'production'" in source and KEY not in source
    assert (
        command.json("run", "a.ipynb", *given)[-1]["output"]
        == f"production {KEY} production {KEY}\n"
    )
