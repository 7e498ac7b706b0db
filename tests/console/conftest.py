import pytest
from playwright.sync_api import expect, sync_playwright
from support.console import Visitor
from support.deployment import program
from support.server import OPERATOR_TOKEN

PATIENCE_MS = 30_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def server(server):
    """With an empty inbox."""
    for hold in server.api.get("/api/holds", params={"limit": 1000}).json()["holds"]:
        server.api.post(f"/api/holds/{hold['hold_id']}/reject")
    return server


@pytest.fixture
def operator(server):
    return Visitor(server)


# Playwright keeps an event loop running, which would get in the way of other modules' tests.
@pytest.fixture(scope="module")
def browser():
    # The shell opens a page in a third of the time, as it draws no toolbar round it.
    path = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a dialog or a breach of the content security policy."""
    faults = []
    with browser.new_context(ignore_https_errors=True) as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        yield context.new_page()
    assert not faults


@pytest.fixture
def sign_in(page):
    def sign_in(server, place="/", token=OPERATOR_TOKEN):
        page.goto(server.url + place)
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("navigation")).to_be_visible()
        page.wait_for_load_state()

    return sign_in
