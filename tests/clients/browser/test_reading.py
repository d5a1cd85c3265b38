"""Reading a result, whatever a worker or a caller has put in it."""

import base64
import json

import pytest
from playwright.sync_api import expect

from scene import after_two_polls, button, open_task

MARKUP = "<img src=x onerror=alert(1)>"
HOSTILE = f"""{MARKUP}<script>alert(1)</script>

[one](javascript:alert(1)) [two](data:text/html,x) [three](admin/pause) [four](//elsewhere.invalid)
![tracker](https://elsewhere.invalid/pixel.png) [fine](https://example.org/a)

```"><svg onload=alert(1)>
{MARKUP}
```
{">" * 5000}

{"*" * 20_000}deep{"*" * 20_000}
"""


def answering(onit, text, more=""):
    (onit.folder / "answer").write_text(text)
    return onit.start_task(f'{more}cat "$HOME/answer"')


@pytest.mark.with_either_inbox
def test_the_result_comes_first_as_markdown_with_its_patch_and_can_be_copied(page, onit):
    text = "# Fixed\n\n- **one** &amp; `two`\n\n| a | b |\n|---|---|\n| 1 | 2 |"
    open_task(page, answering(onit, text, "echo new >readme; "))
    result = page.locator("#result")
    button(page, "Formatted").click()

    expect(result.locator("h1")).to_be_in_viewport()
    expect(result.locator("li")).to_have_text("one & two")
    expect(result.locator("td")).to_have_text(["1", "2"])
    added, removed = (result.locator(f"pre .{it}") for it in ("added", "removed"))
    expect(added).to_have_text("+new")
    expect(removed).to_have_text("-old")
    colour = "it => getComputedStyle(it).backgroundColor"
    assert added.evaluate(colour) != removed.evaluate(colour)
    button(result, "Copy").click()
    expect(button(result, "Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").startswith(text)


def test_a_commands_output_is_plain_and_a_failure_is_copied_whole(page, onit):
    open_task(page, answering(onit, "See __init__.py"))
    expect(page.locator("#result")).to_contain_text("See __init__.py")
    open_task(page, onit.start_task("echo the cause >&2; exit 1"))

    button(page, "Copy").click()

    expect(button(page, "Copied")).to_be_visible()
    assert "the cause" in page.evaluate("navigator.clipboard.readText()")


def test_a_patch_shows_odd_names_and_line_ends_and_can_be_wrapped(page, onit):
    change = r"mkdir 'plan b'; printf '\0' >'plan b/x'; printf 'old\r\n%0300d\n' 0 >readme; "
    open_task(page, answering(onit, "Done.", change))

    expect(page.locator(".diff .name")).to_have_text(["plan b/x", "readme"])
    expect(page.locator(".diff pre .added")).to_contain_text("+old⟨U+D⟩")
    overflows = "it => it.scrollWidth > it.clientWidth"
    assert page.locator(".diff pre").evaluate(overflows)
    page.get_by_label("Wrap lines").check()
    assert not page.locator(".diff pre").evaluate(overflows)


def test_the_branch_the_cost_and_related_tasks_come_before_the_result(page, onit):
    usage = """call usage '{"input_tokens": 9, "cost_usd": 0.5}'"""
    first = onit.start_task(f"echo new >readme; {usage}")
    onit.admin("tasks", {"text": "echo later", "after": first})
    onit.wait_for_rest(first, "completed")
    open_task(page, first)
    summary = page.locator("#summary")

    expect(summary).to_contain_text("onit/")
    expect(summary).to_contain_text("$0.50")
    assert summary.bounding_box()["y"] < page.locator("#result").bounding_box()["y"]
    summary.get_by_role("link", name="echo later").click()
    expect(page.locator("#title")).to_have_text("echo later")


def test_a_task_with_a_follow_up_is_running_and_its_first_answer_shows_once(page, onit):
    task = onit.start_task("until_told; echo $((40 + 2))nd")
    open_task(page, task)
    expect(page.locator("#state")).to_have_text("running")
    onit.admin(f"tasks/{task}/messages", {"text": "echo done"})
    expect(page.locator(".message", has_text="echo done")).to_be_visible()
    after_two_polls(page)
    assert page.locator("#state").text_content() == "running"

    onit.let_workers_go_on()

    expect(page.locator("#state")).to_have_text("completed")
    expect(page.locator(".message", has_text="42nd")).to_have_count(1)


def test_a_patch_names_links_executables_and_files_in_any_script(page, onit):
    change = "ln -s readme link; echo a >run; chmod +x run; echo b >'é 日本.txt'; "
    open_task(page, answering(onit, "Done.", change))

    expect(page.locator(".diff .name")).to_have_text(["link", "run", "é 日本.txt"])
    expect(page.locator(".diff .quiet")).to_have_text(
        ["new symbolic link", "new executable", "new file"]
    )


@pytest.mark.parametrize("lines", [2000, 100_000])
def test_a_long_answer_is_whole(page, onit, lines):
    open_task(
        page, answering(onit, "".join(f"This is line {it} of the answer.\n" for it in range(lines)))
    )

    expect(page.locator("#state")).to_have_text("completed")
    shown = page.locator("#result").text_content()
    assert shown.count("of the answer.") == lines


def test_hostile_markdown_patches_names_and_requests_stay_inert(page, onit):
    change = f"echo '{MARKUP}' >'{MARKUP}'; "
    open_task(page, answering(onit, HOSTILE, f"# {MARKUP}\n{change}"))
    button(page, "Formatted").click()

    expect(page.locator(".diff .name")).to_have_text(MARKUP)
    expect(page.locator(".diff pre .added")).to_have_text(f"+{MARKUP}")
    expect(page.locator("#result .markdown p").first).to_contain_text("<script>")
    expect(page.locator("#title")).to_contain_text(MARKUP)
    expect(page.locator("main :is(img, script, svg, iframe)")).to_have_count(0)
    links = page.locator("#result a").evaluate_all("all => all.map(it => it.href)")
    assert links == ["https://elsewhere.invalid/pixel.png", "https://example.org/a"]
    attempt = "html => { try { document.body.innerHTML = html } catch (it) { return it.name } }"
    assert page.evaluate(attempt, MARKUP) == "TypeError", (
        "the policy would stop what slipped through"
    )


@pytest.mark.with_either_inbox
def test_files_are_downloaded_and_never_served_as_a_page(page, onit):
    html = b"<script>alert(1)</script>" * 1000
    (onit.folder / "page").write_bytes(html)
    parts = [{"path": "report.html"}, {"data": {"passed": 3}}]
    outcome = json.dumps(
        {"intent": "complete", "text": "See.", "artifacts": [{"name": "totals", "parts": parts}]}
    )
    sent = {
        "raw": base64.b64encode(b"<svg/>").decode(),
        "filename": "../é.svg",
        "mediaType": "image/svg+xml",
    }
    task = onit.start_task(f"cp ~/page report.html; call outcome '{outcome}'", sent)
    open_task(page, task)
    expected = {"report.html": html, "totals.json": b'{"passed":3}'} | (
        {} if onit.inkbox else {"é.svg": b"<svg/>"}
    )

    for name, content in expected.items():
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        assert download.value.path().read_bytes() == content
        assert download.value.suggested_filename.endswith(name)
    headers = onit.call_admin(f"tasks/{task}/files/1").headers
    assert headers["content-type"] == "application/octet-stream"
    assert headers["content-disposition"].startswith("attachment")


@pytest.mark.with_either_inbox
def test_updates_are_folded_and_stderr_opens_at_its_end_without_colour_codes(page, onit):
    open_task(
        page,
        onit.start_task(r"until_told; seq 200 >&2; printf '\033[31mthe cause\033[0m' >&2; exit 3"),
    )
    fold = page.locator(".updates")
    expect(fold.locator("summary")).to_contain_text("s elapsed)")
    expect(fold.locator("li").first).to_be_hidden()
    fold.locator("summary").click()
    expect(fold.locator("li").nth(fold.locator("li").count())).to_be_visible()

    onit.let_workers_go_on()

    output = page.locator("#result .output")
    expect(output).to_contain_text("200\nthe cause")
    assert output.text_content().endswith("\nthe cause")
    box, text = output.bounding_box(), output.locator("pre").bounding_box()
    assert text["y"] < box["y"]
    assert abs(box["y"] + box["height"] - text["y"] - text["height"]) < 2
    page.get_by_label("Every step").check()
    words = page.locator("main").inner_text().lower()
    assert [it for it in ("fenced", "gate", "admitted", "authority") if it in words] == []
