"""Nothing that is typed is lost or doubled."""

import pytest
from playwright.sync_api import expect

from scene import after_two_polls, button, open_task


def send(page, text):
    page.get_by_label("New task").fill(text)
    page.keyboard.press("Control+Enter")


def test_a_draft_stays_with_its_task_and_outlasts_its_end(page, onit):
    first, second = onit.start_task("until_told; echo done"), onit.start_task("ask Which")
    field = page.get_by_label("Message to the task")
    open_task(page, first)
    field.fill("echo $ONIT_CONTEXT_ID")

    open_task(page, second)
    expect(field).to_have_value("")
    open_task(page, first)
    onit.let_workers_go_on()
    expect(page.locator("#state")).to_have_text("completed")
    page.reload()

    expect(field).to_have_value("echo $ONIT_CONTEXT_ID")
    button(page, "Send as a new task").click()
    expect(page.locator("#result")).to_contain_text(onit.admin(f"tasks/{first}")["context_id"])


def test_a_second_send_during_a_slow_one_is_sent_too(page, onit):
    held = []
    page.route("**/admin/tasks", lambda route: held.append(route), times=1)
    send(page, "echo one")
    send(page, "echo two")
    page.get_by_label("New task").fill("a third, half typed")
    expect(page.locator("#new-task .outbox li")).to_have_count(2)
    after_two_polls(page)

    held[0].continue_()

    expect(page.locator("#list .name")).to_have_text(["echo two", "echo one"])
    expect(page.get_by_label("New task")).to_have_value("a third, half typed")


@pytest.mark.with_either_inbox
@pytest.mark.parametrize("again", ["button", "typing"])
def test_a_send_whose_response_is_lost_runs_once(page, onit, again):
    page.route("**/admin/tasks", lambda route: (route.fetch(), route.abort()), times=1)
    send(page, "echo once")
    expect(page.locator("#new-task")).to_contain_text("Not confirmed")
    page.reload()

    if again == "button":
        button(page, "Send again").click()
    else:
        send(page, "echo once")

    expect(page.locator("#result")).to_contain_text("once")
    assert onit.titles() == ["echo once"]


def test_the_same_answer_to_a_second_question_is_another_message(page, onit):
    answer = 'ask "Again $(echo >>~/turns; wc -l <~/turns)"'
    open_task(page, onit.start_task("ask Which"))
    expect(page.locator("#result")).to_contain_text("Which")
    page.route("**/messages", lambda route: (route.fetch(), route.abort()), times=1)

    for turn in (1, 2):
        page.get_by_label("Message to the task").fill(answer)
        button(page, "Answer").click()
        expect(page.locator("#result")).to_contain_text(f"Again {turn}")
        expect(page.locator("#reply .outbox")).to_be_hidden()


def test_a_draft_keeps_its_agent(page, onit):
    page.get_by_label("Send to").select_option("reviewer")
    page.get_by_label("New task").fill("echo reviewed")

    page.reload()
    button(page, "Send").click()

    expect(page.locator("#byline")).to_contain_text("→ reviewer")


def test_a_slow_send_does_not_pull_the_operator_out_of_another_task(page, onit):
    held, task = [], onit.start_task("ask Which")
    page.route("**/admin/tasks", lambda route: held.append(route), times=1)
    send(page, "echo slow")
    open_task(page, task)
    page.get_by_label("Message to the task").fill("half an ans")

    held[0].continue_()

    expect(page.locator("#new-task .outbox li")).to_have_count(0)
    assert task in page.url


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        ({"status": 429, "json": {"error": "no budget"}}, "no budget"),
        ({"status": 413, "body": "<h1>Too Large</h1>"}, "it is too long for a proxy"),
    ],
)
def test_a_message_that_is_refused_can_be_edited(page, onit, refusal, words):
    page.route("**/admin/tasks", lambda it: it.fulfill(**refusal), times=1)
    send(page, "echo refused")
    expect(page.locator("#new-task")).to_contain_text(f"Not sent: {words}")

    button(page, "Edit").click()

    expect(page.get_by_label("New task")).to_have_value("echo refused")


@pytest.mark.with_either_inbox
def test_a_cancel_names_its_task_and_is_for_no_other(page, onit):
    kept, other = onit.start_task("until_told # kept"), onit.start_task("until_told # other")
    open_task(page, other)
    open_task(page, kept)
    button(page, "Cancel task").click()
    expect(page.locator("dialog")).to_contain_text("# kept")

    page.go_back()

    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator("#title")).to_contain_text("# other")
    button(page, "Cancel task").click()
    expect(page.locator("dialog")).to_contain_text("# other")
    button(page, "Yes, cancel it").click()
    expect(page.locator("#state")).to_have_text("canceled")
    assert onit.admin(f"tasks/{kept}")["state"] == "working"
