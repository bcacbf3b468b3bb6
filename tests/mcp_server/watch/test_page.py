"""The page in a real browser, beside a scripted model."""

import json
import re

import pytest
from browser import chromium
from playwright.sync_api import expect
from serving import TOKENS, Server
from suites import PATIENCE, PYTHON

from ..client import facts_of, text_of, until_file

MARKUP = "<img src=x onerror=top.ran=1>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(1000 * PATIENCE)
        opened, errors = context.new_page(), []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
    assert errors == []


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def step(page, number):
    return page.locator(f"#steps article[data-step='{number}']")


def run_cell(page, code):
    page.get_by_label("A cell of your own").fill(code)
    page.keyboard.press("Shift+Enter")


def download(page, place, name):
    with page.expect_download() as pending:
        press(place, name)
    return pending.value.path().read_text()


def test_a_person_rolls_a_bad_step_back_and_the_model_is_told(watch, serve, page):
    model = serve()
    page.goto(watch)
    expect(page.get_by_text("No session is open")).to_be_visible()
    assert "token" not in page.url
    model.run("rows = [1, 2, 3]")
    call = model.begin("execute", code=f"print('cleaning')\n{until_file('go')}rows.clear()")
    expect(page.locator(".is-running .printed")).to_have_text("cleaning")
    (model.work_dir / "go").touch()
    model.result(call)
    expect(step(page, 2).locator(".changes")).to_contain_text("rows length 3→0")
    expect(step(page, 2).locator(".token-string").first).to_have_text("'cleaning'")
    expect(page.locator("nav a")).to_contain_text(re.compile(r"2 steps · [\d.]+ MiB"))

    press(step(page, 1), "Roll back to here")
    expect(step(page, 2).get_by_text("rolled back")).to_be_visible()
    run_cell(page, "rows.append(4)")
    expect(step(page, 3).get_by_text("you", exact=True)).to_be_visible()
    text = model.run("print(rows)")
    assert text.startswith("[1, 2, 3, 4]\n")
    assert "rolled back from step 2 to step 1" in text
    assert 'ran step 3, "rows.append(4)", changing rows length 3→4' in text

    press(page, "Export")
    page.get_by_label("Format").select_option("py")
    script = download(page, page.get_by_role("dialog"), "Export")
    assert "rows.append(4)" in script
    assert "rows.clear()" not in script

    page.keyboard.press("3")
    expect(page.get_by_role("row", name=re.compile("^rows list 4"))).to_be_visible()
    page.keyboard.press("2")
    expect(page.locator("#row-4")).to_have_attribute("aria-selected", "true")
    page.keyboard.press("k")
    page.keyboard.press("k")
    press(page.locator("#history"), "Fork")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="fork-of-2").click()
    expect(page.locator("#name")).to_have_text("fork-of-2")
    run_cell(page, "print('rows:', rows)")
    expect(page.locator("#steps .printed").last).to_have_text("rows: []")


@pytest.mark.slow
def test_the_page_keeps_up_with_a_long_session(watch, serve, page):
    model = serve("--checkpoints=off")
    model.run("print(1)")
    page.goto(watch)
    for last in (60, 120, 180):
        for _ in range(60 - (last == 60)):
            model.run("print('a\\nb\\nc')")
        expect(step(page, last).locator(".printed")).to_be_in_viewport()
    expect(page.locator("#steps [data-step]")).to_have_count(25)
    press(page, "Show earlier steps")
    expect(step(page, 140).locator(".printed")).to_be_visible()
    page.get_by_role("tab", name="History").click()
    expect(page.locator("#row-180")).to_be_in_viewport()
    assert page.locator("[role=option]").count() < 30


def test_a_person_holds_and_interrupts_the_model(watch, serve, page):
    model = serve("--hold-timeout=0")
    model.run("x = 1")
    page.goto(watch)
    press(page, "Hold the agent")
    expect(page.locator("#state")).to_have_text("on hold")
    first = model.begin("execute", code="print('x is', x)")
    second = model.begin("execute", code=until_file("never"))
    expect(page.locator("#held")).to_contain_text("print('x is', x)")
    run_cell(page, "x = 2")
    expect(step(page, 2)).to_be_visible()
    press(page, "Run this block")
    assert text_of(model.result(first)).startswith("x is 2\n")
    expect(page.locator("#held")).to_contain_text("never")
    assert not (model.work_dir / "began").exists()
    press(page, "Let the agent go")
    model.wait_for_file()
    press(page, "Interrupt")
    result = model.result(second)
    assert facts_of(result)["status"] == "cancelled"
    assert "interrupted your block" in text_of(result)


def test_files_are_previewed_downloaded_and_uploaded(watch, serve, page):
    model = serve("--sandbox")
    (model.work_dir / ".env").write_text("A=1")
    table = 'city;note\r\nTromsø;"a;""b"""\r\n'
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        (model.work_dir / f"{encoding}.csv").write_bytes(table.encode(encoding))
    model.run("1")
    page.goto(f"{watch}&view=files")
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        press(page, f"{encoding}.csv")
        expect(page.locator("#files h3")).to_have_text(f"{encoding}.csv")
        expect(page.locator(".preview :is(th, td)")).to_have_text(
            ["city", "note", "Tromsø", 'a;"b"']
        )
    upload = {"name": "né w.txt", "mimeType": "text/plain", "buffer": b"mine"}
    page.locator("input[type=file]").set_input_files(upload)
    press(page, "né w.txt")
    assert download(page, page, "Download") == "mine"
    assert 'wrote the file "né w.txt"' in model.run("1")
    # A protected file is not in the list.
    page.locator("input[type=file]").set_input_files(upload | {"name": ".env"})
    press(page.get_by_role("dialog", name="Replace .env?"), "Cancel")
    assert (model.work_dir / ".env").read_text() == "A=1"


def test_outputs_without_a_picture_are_still_told(watch, serve, page):
    model = serve()
    model.run("1")
    page.goto(watch)
    bundles = [
        {"text/plain": {"toString": 1}},
        {"application/vnd.plotly.v1+json": {"data": []}, "text/html": "<script></script>"},
        {"application/json": {"a": 1}, "text/plain": "<JSON object>"},
    ]
    code = f"display(*{bundles}, raw=True)\nimport json; json.loads('')"
    model.fail("execute", code=code)
    expect(step(page, 2).locator(".outputs > *")).to_contain_text(
        ["malformed", "A Plotly chart.", '"a": 1', "JSONDecodeError: Expecting value"]
    )
    expect(step(page, 2).locator("details .printed")).to_be_hidden()


def test_markup_from_a_session_runs_no_script(cellkeep, tmp_path, page):
    server = Server(cellkeep, tmp_path, ["--unsafe-run-on-host", "--python", PYTHON])
    html = f"<b>bold</b>{MARKUP}<script>top.ran=1</script><img src='{server.url}/fetched'>"
    svg = "<svg xmlns='http://www.w3.org/2000/svg' onload='top.ran=1'><text y='20'>art</text></svg>"
    code = (
        f"print({MARKUP!r})\nopen({MARKUP!r} + '.html', 'w').write({html!r})\n"
        f"display({{'text/html': {html!r}}}, {{'image/svg+xml': {svg!r}}}, raw=True)"
    )
    try:
        server.alice.run(code, session=MARKUP)
        page.goto(f"{server.url}/watch")
        page.get_by_label("Token").fill(TOKENS["alice"])
        page.keyboard.press("Enter")
        expect(page.locator("#name")).to_have_text(MARKUP)
        expect(page.locator("nav b")).to_have_text(MARKUP)
        expect(step(page, 1).locator(".printed")).to_have_text(MARKUP)
        frames = step(page, 1).locator("iframe")
        expect(frames.first.content_frame.locator("b")).to_have_text("bold")
        expect(frames.last.content_frame.locator("text")).to_have_text("art")
        page.get_by_role("tab", name="Files").click()
        press(page, f"{MARKUP}.html")
        expect(page.locator(".preview iframe").content_frame.locator("b")).to_have_text("bold")
        assert page.evaluate("window.ran") is None
        assert page.locator("img[src=x]").count() == 0
        # The one refusal is of the page's first request, before it had a token.
        assert json.dumps(server.log).count('"token"') == 1, server.log
    finally:
        server.stop()
