"""The dashboard, in Chromium. A test runs in a desktop's window and a phone's, and any error in the
page fails it. One that is marked `with_either_inbox` also runs against the stand-in Inkbox."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from rig.inkbox import StandIn
from rig.wait import PATIENCE_SECONDS
from scene import Team, sign_in

WINDOWS = {
    "desktop": {"viewport": {"width": 1360, "height": 860}},
    "phone": {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True},
}

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("with_either_inbox"):
        metafunc.parametrize("onit", ["embedded", "inkbox"], indirect=True)


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def inkbox(tmp_path):
    with StandIn(tmp_path) as inkbox:
        yield inkbox


@pytest.fixture
def onit(request, tmp_path):
    wants_inkbox = getattr(request, "param", "") == "inkbox"
    with Team(tmp_path, request.getfixturevalue("inkbox") if wants_inkbox else None) as onit:
        onit.start()
        yield onit


@pytest.fixture(params=WINDOWS)
def window(request):
    return request.param


@pytest.fixture
def signed_out(browser, onit, window):
    """It may load nothing from elsewhere, and never be wider than its window."""
    permissions = ["clipboard-read", "clipboard-write"]
    context, trouble = browser.new_context(permissions=permissions, **WINDOWS[window]), []
    context.set_default_timeout(PATIENCE_SECONDS * 1000)
    page = context.new_page()
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)
    page.on("console", lambda it: "Content Security Policy" in it.text and trouble.append(it.text))
    page.on("request", lambda it: onit.admin_url in it.url or trouble.append(it.url))
    page.goto(onit.admin_url)
    yield page
    width = page.evaluate("document.documentElement.scrollWidth")
    context.close()
    assert (trouble, width) == ([], WINDOWS[window]["viewport"]["width"])


@pytest.fixture
def page(signed_out):
    sign_in(signed_out)
    expect(signed_out.get_by_text("No task has come in yet.")).to_be_visible()
    return signed_out
