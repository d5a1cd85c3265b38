"""Looking into a task while it works, and what stands at its top once it is done."""

import json

from playwright.sync_api import expect

from rig.wire import free_address
from scene import button, open_task


def tool(line, **more):
    return f"call tool '{json.dumps({'name': 'bash', 'line': line, **more})}' >&2"


def test_the_change_so_far_and_the_tool_calls_show_while_a_task_runs(page, onit):
    markup = "<img src=x> " + "long" * 60
    first = f"echo new >readme; {tool('rm -rf docs', status='failed')}; {tool(markup)}"
    last = f"echo later >more; {tool('make')}; approval push"
    task = onit.start_task(f"{first}; until_told; {last}")
    open_task(page, task)
    calls = page.locator("#calls li")
    expect(calls).to_contain_text(["bash rm -rf docs failed", markup])

    button(page, "Show").click()
    expect(page.locator("#change pre .added")).to_have_text(["+new"])
    onit.let_workers_go_on()
    expect(calls).to_have_count(3)
    button(page, "Refresh").click()
    expect(page.locator("#change summary .name")).to_have_text(["more", "readme"])

    other = onit.start_task("echo other >readme; echo Done.")
    open_task(page, other)
    expect(page.locator("#result pre .added")).to_have_text(["+other"])
    expect(page.locator("#work")).to_be_hidden()
    expect(page.locator("#log")).to_be_hidden()


def test_a_tasks_check_branch_and_cost_stand_above_its_result(page, onit):
    onit.configure(worker={"check": {"command": ["grep", "-q", "new", "readme"]}})
    onit.admin("reload", {})

    task = onit.start_task("""echo new >readme; call usage '{"cost_usd": 0.42}'""")
    open_task(page, task)

    expect(page.locator("#result")).to_contain_text("passed the check")
    expect(page.locator("#summary dd")).to_contain_text(["passed", "onit/alice-", "$0.42"])


def test_a_forges_trouble_is_shown_at_its_agent(page, onit):
    forge = {"kind": "gitea", "url": f"http://{free_address()}", "repository": "acme/api"}
    onit.configure(worker={"forge": forge | {"token": "a-made-up-token"}})
    onit.admin("reload", {})

    expect(page.locator("#agents .error:not(.complaint)")).to_contain_text("acme/api")
