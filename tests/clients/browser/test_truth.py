"""What the page says when something is wrong, and on a phone."""

import signal

import pytest
from playwright.sync_api import expect

from scene import after_two_polls, button, open_task, sign_in


@pytest.mark.with_either_inbox
def test_a_stopped_onit_is_noticed_and_the_banner_stays_in_sight(page, onit):
    open_task(page, onit.start_task("seq 300"))
    expect(page.locator("#state")).to_have_text("completed")
    page.locator("#facts").scroll_into_view_if_needed()

    onit.send_signal(signal.SIGSTOP)

    # Well short of the 90 s that other calls are given.
    expect(page.locator("#banner")).to_contain_text("onit does not answer", timeout=45_000)
    expect(page.locator("#banner")).to_be_in_viewport()
    onit.send_signal(signal.SIGCONT)
    expect(page.locator("#banner")).to_be_hidden()
    expect(page).to_have_title("onit")


def test_sign_in_keeps_trying_and_sign_out_forgets(signed_out, onit):
    page = signed_out
    sign_in(page, "a-wrong-tökén")
    expect(page.get_by_text("That is not the admin token.")).to_be_visible()
    expect(page.locator("main")).to_be_hidden()
    onit.stop()
    sign_in(page)
    expect(page.locator("#banner")).to_contain_text("It keeps trying")

    onit.start()

    page.get_by_label("New task").fill("a private draft")
    button(page, "Sign out").click()
    expect(page.get_by_role("textbox", name="Admin token")).to_be_visible()
    assert "private" not in page.evaluate("JSON.stringify(sessionStorage)")
    assert page.evaluate("sessionStorage.token") is None


def test_a_proxys_error_is_told_in_words_and_stays_with_its_task_until_recovery(page, onit):
    def bad_gateway(route):
        route.fulfill(status=502, content_type="text/html", body="<h1>Bad Gateway</h1>")

    first, second = onit.start_task("until_told"), onit.start_task("until_told")
    open_task(page, first)
    page.route("**/cancel", bad_gateway)
    button(page, "Cancel task").click()
    button(page, "Yes, cancel it").click()
    error = page.locator("#task-error")
    expect(error).to_have_text("Not confirmed: a proxy in front of onit answered 502.")
    open_task(page, second)
    expect(error).to_be_hidden()
    open_task(page, first)
    expect(error).to_be_visible()

    page.route("**/admin/**", bad_gateway)
    expect(page.locator("#banner")).to_contain_text("a proxy in front of onit answered 502")
    page.unroute("**/admin/**")

    expect(page.locator("#banner")).to_be_hidden()
    expect(error).to_be_hidden()


def test_a_task_that_cannot_be_fetched_says_that_it_is_out_of_date(page, onit):
    open_task(page, onit.start_task("until_told; echo done"))
    page.route("**/*?parts=false", lambda it: it.fulfill(status=502))

    onit.let_workers_go_on()

    expect(page.locator("#task-note")).to_contain_text("Not up to date")
    page.unroute("**/*?parts=false")
    expect(page.locator("#state")).to_have_text("completed")
    expect(page.locator("#task-note")).to_be_hidden()


def test_the_operators_reply_is_labelled_as_theirs(page, onit):
    open_task(page, onit.start_task("ask 'Which branch?'"))
    expect(page.locator("#result")).to_contain_text("Which branch?")

    page.get_by_label("Message to the task").fill("echo main")
    button(page, "Answer").click()

    expect(page.locator("#state")).to_have_text("completed")
    expect(page.locator(".message .name")).to_have_text(
        ["Alice", "Question", "Operator, for Alice"]
    )


@pytest.mark.with_either_inbox
@pytest.mark.parametrize("window", ["phone"], indirect=True)
def test_a_phone_is_enough_to_approve_a_step(page, onit):
    def small_targets():
        heights = "all => all.map(it => [it.outerHTML, it.getBoundingClientRect().height])"
        targets = page.locator(
            ":is(a, button, select, summary, textarea, input:not([type=checkbox])):visible"
        )
        return [html for html, height in targets.evaluate_all(heights) if height < 44]

    onit.start_task("approval 'npm publish'")
    expect(button(page, "Approve")).to_be_in_viewport()
    after_two_polls(page, "tasks")
    assert small_targets() == []
    page.locator("#list a").tap()
    expect(page.locator("#task pre").first).to_have_text("npm publish")
    assert small_targets() == []

    button(page, "Approve").tap()

    expect(page.locator("#result")).to_contain_text('"approved":true')
    page.locator("#facts").scroll_into_view_if_needed()
    expect(page.get_by_role("link", name="Back")).to_be_in_viewport()
    page.get_by_role("link", name="Back").tap()
    expect(page.locator("#list a")).to_be_in_viewport()

    page.locator("#list a").tap()
    onit.start_task("approval 'git push'")
    page.get_by_role("link", name="1 needs you").tap()
    expect(page.locator("#needs pre")).to_be_in_viewport()
