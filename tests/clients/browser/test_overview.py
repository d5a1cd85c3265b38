"""What needs the operator, the agents, and what they spend."""

import sqlite3

import pytest
from playwright.sync_api import expect

from scene import after_two_polls, button, open_task


@pytest.mark.with_either_inbox
def test_what_waits_is_counted_and_a_request_is_decided_on_the_page(page, onit):
    onit.start_task("ask 'Which branch?'")
    task = onit.start_task("Ship it\napproval 'git push \u202e--force'")
    request = page.locator("#needs .approval")

    expect(page).to_have_title("(2) onit")
    expect(page.get_by_role("link", name="2 need you")).to_be_in_viewport()
    expect(request.locator("pre")).to_have_text(r"git push ⟨\u{202e}⟩--force")
    expect(page.locator("#needs .row")).to_contain_text("needs an answer")
    expect(page.locator("#live .name")).to_contain_text("Ship it")
    expect(page.locator("#live .note")).to_contain_text(onit.admin(f"tasks/{task}")["caller"])
    request.get_by_label("Reason").fill("Not today")
    after_two_polls(page)
    open_task(page, task)
    button(page, "Deny").click()

    expect(page).to_have_title("(1) onit")
    expect(page.locator("#result")).to_contain_text('{"approved":false,"reason":"Not today"}')


def test_a_second_press_does_not_land_on_the_next_request(page, onit):
    for name in ("first", "second"):
        onit.start_task(f"approval {name}")
        expect(page.locator("#needs pre").last).to_have_text(name)
    button(page, "Approve").first.hover()
    place = button(page, "Approve").first.bounding_box()

    page.mouse.click(place["x"] + 9, place["y"] + 9)
    expect(page).to_have_title("(1) onit")
    after_two_polls(page)
    page.mouse.click(place["x"] + 9, place["y"] + 9)
    after_two_polls(page)

    assert [it["request"] for it in onit.admin("approvals")["approvals"]] == ["second"]
    page.mouse.move(0, 0)
    expect(page.locator("#needs pre")).to_have_text(["second"])


def test_a_request_that_takes_anothers_place_takes_no_press_at_first(page, onit):
    first = onit.start_task("approval first")
    expect(page.locator("#needs pre")).to_have_text(["first"])
    onit.start_task("approval second")
    button(page, "Approve").nth(1).hover()
    page.mouse.move(0, 0)
    page.evaluate("""() => {
        const rows = document.getElementById("need-rows");
        const { x, y } = rows.querySelector(".primary").getBoundingClientRect();
        const note = () => { window.pressed = document.elementFromPoint(x + 9, y + 9).className };
        new MutationObserver(note).observe(rows, { childList: true });
    }""")

    onit.cancel(first)

    expect(page.locator("#needs pre")).to_have_text(["second"])
    assert page.evaluate("window.pressed") == "choices"
    button(page, "Approve").click()
    expect(page).to_have_title("onit")


def test_a_resting_mouse_hides_no_request_and_an_ended_task_says_so(page, onit):
    task = onit.start_task("until_told")
    page.locator("#agents li").first.hover()
    onit.start_task("ask Which")
    expect(page.locator("#needs .row")).to_contain_text("needs an answer")
    page.locator("#needs .row").hover()
    onit.start_task("approval new")
    expect(page.locator("#needs pre")).to_have_text("new")
    row = page.locator("#live li", has_text="until_told")
    row.hover()

    onit.cancel(task)

    expect(row).to_have_css("opacity", "0.45")
    expect(row.locator(".badge")).to_have_text("canceled")


def test_a_slow_double_click_pauses_and_does_not_resume(page, onit):
    agent = page.locator("#agents li", has_text="reviewer")
    button(agent, "Pause").click()
    button(agent, "Resume").hover()

    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    after_two_polls(page)
    expect(agent).to_contain_text("paused")


@pytest.mark.with_either_inbox
def test_an_agent_shows_its_slots_and_is_paused_and_resumed(page, onit):
    agent = page.locator("#agents li", has_text="worker")
    button(agent, "Pause").click()
    expect(agent).to_contain_text("paused")
    onit.start_task("until_told")
    expect(agent).to_contain_text("0 of 2 running, 1 queued")

    button(agent, "Resume").click()

    expect(agent).to_contain_text("1 of 2 running")
    expect(page.locator("#agents li", has_text="reviewer")).to_contain_text("0 of 4 running")


def test_an_outage_is_shown_with_its_agent(page, onit):
    refusal = '{"type":"result","is_error":true,"api_error_status":429,"result":"No"}'
    (onit.folder / "refuse").write_text(f"echo '{refusal}'; exit 1")
    onit.stop()
    coder = {"kind": "claude", "command": ["sh", "refuse"], "price": {"input": 1, "output": 1}}
    onit.start(agents={"coder": coder | {"sandbox": {"enabled": False}}})

    onit.start_task("Work.", agent="coder")

    expect(page.locator("#agents li", has_text="coder")).to_contain_text("it is rate limited")


def test_spending_is_shown_by_day_and_against_the_budget(page, onit):
    onit.start_task("""call usage '{"input_tokens": 900, "cost_usd": 0.5}'""")

    expect(page.locator("#budgets tr", has_text="Alice")).to_contain_text("$0.50 of $2.00")
    expect(page.locator("#chart-title")).to_have_text("Dollars by day")
    expect(page.locator("#chart li")).to_have_count(14)
    expect(page.locator("#chart .highest")).to_have_text("$0.50")


def test_spending_is_sorted_by_cost_for_a_period_and_never_overstates_what_it_knows(page, onit):
    onit.start_task("""call usage '{"input_tokens": 900, "cost_usd": 1.996}'""")
    rows = page.locator("#budgets tbody tr")
    expect(rows).to_contain_text("under $2.00 of $2.00")
    with sqlite3.connect(onit.folder / "journal.db", timeout=60) as journal:
        journal.execute("CREATE TEMP TABLE copy AS SELECT * FROM daily_usage")
        journal.execute("UPDATE copy SET caller = 'zed', day = date(day, '-3 days')")
        journal.execute("UPDATE copy SET cost_usd = 9, unpriced_tokens = 5")
        journal.execute("INSERT INTO daily_usage SELECT * FROM copy")

    page.get_by_label("Period").select_option("7 days")

    expect(rows.locator("th")).to_have_text(["zed", "Alice"])
    expect(rows.first).to_contain_text("at least $9.00")


@pytest.mark.with_either_inbox
def test_retry_is_a_button_where_onit_can_start_a_task(page, onit):
    task = onit.start_task('cat "$HOME/go" && echo mended')
    open_task(page, task)
    expect(page.locator("#state")).to_have_text("failed")
    if onit.inkbox:
        expect(button(page, "Retry")).to_be_hidden()
        expect(page.locator("#reply")).to_be_hidden()
        return
    onit.let_workers_go_on()

    button(page, "Retry").dblclick()

    expect(page.locator("#result")).to_contain_text("mended")
    assert len(onit.titles()) == 2
