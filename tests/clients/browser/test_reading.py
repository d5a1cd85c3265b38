"""Reading a result, whatever a worker or a caller has put in it."""

import base64
import json

import pytest
from playwright.sync_api import expect

from scene import button, open_task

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


def test_a_result_can_be_read_as_it_was_written(page, onit):
    open_task(page, answering(onit, "See __init__.py"))
    expect(page.locator("#result")).to_contain_text("See init.py")

    button(page, "Plain").click()

    expect(page.locator("#result")).to_contain_text("See __init__.py")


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
