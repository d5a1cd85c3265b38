"""A decision is for the request that was seen, and the page says what became of it."""

import json

from playwright.sync_api import expect

from scene import after_two_polls, button, open_task


def ask(onit, request, tool="shell"):
    (onit.folder / "request").write_text(json.dumps({"tool": tool, "request": request}))
    return onit.start_task('call approval "$(cat ~/request)"')


def test_lines_tabs_and_a_long_tools_name_are_shown_as_they_are(page, onit):
    tool = "mcp__" + "long_" * 30 + "delete"
    ask(onit, f"rm -rf {'A' * 200} B\nC\t\\t", tool)
    lines = page.locator("#needs .line")

    expect(lines).to_have_text([f"rm -rf {'A' * 200} B", "C⟨\\t⟩\\t"])
    assert "counter(line)" in lines.first.evaluate("it => getComputedStyle(it, '::before').content")
    expect(page.locator("#needs code")).to_have_text(tool)


def test_a_deny_that_comes_too_late_stays_and_says_what_was_decided(page, onit):
    ask(onit, "git push")
    held = []
    page.route("**/admin/approvals/*", lambda route: held.append(route))
    button(page, "Deny").click()
    button(page, "Approve").press("Enter")
    page.mouse.move(0, 0)

    onit.admin(f"approvals/{onit.admin('approvals')['approvals'][0]['id']}", {"approved": True})
    after_two_polls(page)
    [deny] = held
    deny.continue_()

    expect(page.locator("#needs .complaint")).to_contain_text("approved by operator")
    after_two_polls(page)
    button(page, "Dismiss").press("Enter")
    expect(page.locator("#needs li")).to_have_count(0)


def test_the_keyboard_waits_for_a_new_request_too_and_an_approval_can_be_remembered(page, onit):
    page.evaluate("""() => {
        const rows = document.getElementById("need-rows");
        const press = () => rows.querySelector(".danger")?.click();
        new MutationObserver(press).observe(rows, { childList: true });
    }""")
    task = onit.start_task("approval again; approval again")

    button(page, "Approve and remember").click()

    open_task(page, task)
    expect(page.locator("#result")).to_contain_text("approved earlier in this conversation")


def test_a_late_cancel_and_a_failed_pause_say_so_and_retry_is_elsewhere(page, onit):
    page.route("**/pause?*", lambda it: it.fulfill(status=403, json={"error": "not you"}))
    agent = page.locator("#agents li", has_text="worker")
    button(agent, "Pause").click()
    task = onit.start_task("until_told; echo done")
    expect(agent).to_contain_text("1 of 2 running")
    expect(agent).to_contain_text("Refused: not you.")
    open_task(page, task)
    cancel = button(page, "Cancel task").bounding_box()
    button(page, "Cancel task").click()
    onit.let_workers_go_on()
    expect(page.locator("#state")).to_have_text("completed")

    button(page, "Yes, cancel it").click()

    expect(page.locator("#task-error")).to_contain_text("Refused")
    retry = button(page, "Retry").bounding_box()
    assert retry["x"] + retry["width"] <= cancel["x"]
