"""The dashboard, in Chromium. Any error in the page fails its test."""

import shutil
import sqlite3
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from rig.onit import serving
from rig.wait import PATIENCE_SECONDS

CONFIG = Path(__file__).with_name("onit.toml")
MARKUP = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def admin(tmp_path):
    with serving(CONFIG, tmp_path, "Admin") as url:
        yield url


@pytest.fixture
def page(browser, admin):
    """Signed in. It may be loaded once, and may load nothing from elsewhere."""
    page, trouble, loads = browser.new_page(), [], []
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)
    page.on("request", lambda it: it.url.startswith(admin) or trouble.append(it.url))
    page.on("load", loads.append)
    page.goto(admin)
    sign_in(page, "the-admin-token")
    expect(page.get_by_text("No task has come in yet.")).to_be_visible()
    yield page
    page.close()
    assert (trouble, len(loads)) == ([], 1)


def sign_in(page, token):
    page.get_by_role("textbox", name="Admin token").fill(token)
    page.keyboard.press("Enter")


def send(page, text):
    page.get_by_label("New task").fill(text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#title")).to_contain_text(text[:20])


def test_a_task_is_sent_updated_and_canceled(page):
    send(page, "sleep 600")

    expect(page.locator("#live")).to_contain_text("running")
    expect(page.locator("#slots")).to_have_text("1 of 1")
    updates = page.locator(".message.update")
    expect(updates.first).to_contain_text("s elapsed)")
    expect(updates.nth(updates.count())).to_be_visible()

    page.get_by_role("button", name="Cancel task").click()
    page.get_by_role("button", name="Yes, cancel it").click()

    expect(page.locator("#state")).to_have_text("canceled")
    expect(page.get_by_text("Nothing is under way.")).to_be_visible()
    expect(page.get_by_role("button", name="Cancel task")).to_be_hidden()


def test_text_from_callers_and_workers_stays_text(page):
    send(page, MARKUP)
    expect(page.locator(".message.caller p")).to_have_text(MARKUP)
    expect(page.locator("#recent .name")).to_have_text(MARKUP)

    send(page, f"echo '{MARKUP}' >&2; exit 3")

    expect(page.locator("#state")).to_have_text("failed")
    expect(page.locator("#timeline pre")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)


def test_the_policy_would_stop_markup_that_slipped_through(page):
    attempt = (
        "html => { try { document.body.innerHTML = html } catch (error) { return error.name } }"
    )

    assert page.evaluate(attempt, MARKUP) == "TypeError"


def test_a_question_is_found_and_answered_by_keyboard_alone(page):
    ask = '{"intent": "ask_caller", "text": "Which branch?"}'
    token = '--header "Authorization: Bearer $ONIT_TURN_TOKEN"'
    send(page, f"curl --silent --data '{ask}' {token} $ONIT_TURN_URL/outcome")
    expect(page.locator("#state")).to_have_text("input required")
    send(page, "sleep 600")
    expect(page.locator("#recent li")).to_have_count(2)
    page.get_by_label("Context").focus()

    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    # Rows are redrawn all the while, and must keep the focus.
    updates = page.locator(".message.update")
    expect(updates.nth(updates.count())).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".message.ask_caller")).to_contain_text("Which branch?")
    expect(page.locator("#title")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("echo main")
    page.keyboard.press("Control+Enter")

    expect(page.locator(".message.caller").last).to_contain_text("echo main")
    expect(page.locator("#waiting")).to_contain_text("a worker slot, with 1 of 1 taken")


def test_ten_thousand_tasks_are_shown_a_page_at_a_time(page, tmp_path):
    send(page, "echo first")
    expect(page.locator("#state")).to_have_text("completed")
    with sqlite3.connect(tmp_path / "journal.db") as journal:
        journal.execute(
            """WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy LIMIT 10000)
            INSERT INTO tasks
                (id, context, caller, state, unfinished, created_at, updated_at, title, record)
            SELECT n, n, 'ci', state, 0, created_at, updated_at, 'Copy ' || n, record
            FROM copy, tasks"""
        )
    names = page.locator("#recent .name")

    expect(names.first).to_have_text("Copy 10000")
    page.get_by_role("button", name="Older").click()
    expect(names.first).to_have_text("Copy 9980")
    expect(names).to_have_count(20)
    page.get_by_label("Caller").fill("operator")
    expect(names).to_have_text(["echo first"])


def test_a_wrong_token_shows_nothing(browser, admin):
    page = browser.new_page()
    page.goto(admin)

    sign_in(page, "a-wrong-tökén")

    expect(page.get_by_text("That is not the admin token.")).to_be_visible()
    expect(page.locator("main")).to_be_hidden()
    page.close()
