"""Finding a task."""

import sqlite3

import pytest
from playwright.sync_api import expect

from scene import after_two_polls


def add_copies(onit, count):
    with sqlite3.connect(onit.folder / "journal.db", timeout=60) as journal:
        journal.execute(
            """WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy LIMIT ?)
            INSERT INTO tasks
                (id, context, caller, state, unfinished, created_at, updated_at, title, record)
            SELECT 'copy-' || n, n, 'ci', 'failed', 0, 1e12, 1e12, 'Copy ' || n, record
            FROM copy, (SELECT record FROM tasks LIMIT 1)""",
            [count],
        )


@pytest.mark.with_either_inbox
def test_one_box_finds_a_word_an_id_or_a_caller_in_any_case(page, onit):
    task = onit.start_task("Count the herd. " * 20 + "Mind the ÉLAN and the Zebra.\necho done")
    caller = onit.admin(f"tasks/{task}")["caller"]
    add_copies(onit, 300)
    names = page.locator("#list .name")

    for words in ("zebra", "zebra élan", task[-12:].upper(), caller.swapcase()):
        page.get_by_label("Search").fill("100%_")
        expect(page.get_by_text("No task matches.")).to_be_visible()
        page.get_by_label("Search").fill(words)
        expect(names).to_have_count(1)
        expect(names).to_contain_text("Count the herd.")


def test_a_caller_can_be_chosen_and_a_short_word_is_not_sought_in_ids(page, onit):
    task = onit.start_task("echo a specimen")
    add_copies(onit, 3)
    names = page.locator("#list .name")

    page.get_by_label("Caller", exact=True).fill("ci")
    expect(names).to_have_text(["Copy 3", "Copy 2", "Copy 1"])
    page.get_by_label("Caller", exact=True).fill("")
    page.get_by_label("Search").fill(task[-5:])
    expect(page.get_by_text("No task matches.")).to_be_visible()


def test_the_composer_comes_first_and_the_focus_is_kept(page, onit, window):
    onit.start_task("until_told # " + "a long name " * 8)
    row, live = page.locator("#list a"), page.locator("#live .name")
    expect(live).to_be_visible()
    page.get_by_role("button", name="Sign out").focus()
    page.keyboard.press("Tab")
    expect(page.get_by_label("New task")).to_be_focused()
    expect(page.get_by_label("Search")).to_be_in_viewport()
    assert window == "desktop" or live.evaluate("it => it.scrollWidth <= it.clientWidth")

    row.press("Enter")
    page.get_by_role("button", name="Cancel task").press("Enter")
    page.get_by_role("button", name="Yes, cancel it").press("Enter")
    expect(page.locator("#task")).to_be_focused()
    page.get_by_role("link", name="Back").press("Enter")
    expect(row).to_be_focused()


def test_filters_and_the_page_are_in_the_address(page, onit, window):
    onit.start_task("echo first")
    add_copies(onit, 100_000)
    names = page.locator("#list .name")
    page.get_by_label("Search").fill("copy 777")
    page.get_by_label("State").select_option("failed")
    expect(names.first).to_have_text("Copy 99777")
    page.get_by_role("link", name="Older").click()
    expect(names.first).to_have_text("Copy 88777")

    page.reload()
    expect(page.get_by_label("Search")).to_have_value("copy 777")
    expect(page.locator("#list time").first).to_contain_text("2001")
    names.first.click()
    expect(page.locator("#byline")).to_contain_text("2001")
    page.go_back()

    expect(names.first).to_have_text("Copy 88777")
    page.get_by_role("link", name="Newer").click()
    expect(names.first).to_have_text("Copy 99777")


def test_rows_stay_put_under_the_pointer_and_keep_the_keyboards_focus(page, onit):
    onit.start_task("until_told")
    names = page.locator("#list .name")
    names.first.hover()
    page.locator("#list a").focus()

    onit.start_task("echo newer")
    expect(page.locator("#list-note")).to_contain_text("1 more")
    expect(names).to_have_text(["until_told"])
    page.mouse.move(0, 0)
    expect(names).to_have_text(["echo newer", "until_told"])
    after_two_polls(page, "tasks")
    page.keyboard.press("Enter")

    expect(page.locator("#title")).to_have_text("until_told")
    expect(page.locator("#title")).to_be_focused()


def test_opening_a_task_keeps_the_place_in_the_list(page, onit, window):
    onit.start_task("echo first")
    add_copies(onit, 30)
    expect(page.locator("#live li")).to_have_count(0)
    row = page.locator("#list a").nth(17)
    row.scroll_into_view_if_needed()
    place = row.bounding_box()

    row.click()
    expect(page.locator("#task")).to_be_visible()
    if window == "phone":
        page.get_by_role("link", name="Back").click()
        expect(page.locator("#task")).to_be_hidden()

    assert row.bounding_box() == pytest.approx(place, abs=1)
