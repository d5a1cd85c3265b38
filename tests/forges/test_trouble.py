"""Tokens, limits, outages and webhooks."""

import base64
import hashlib
import hmac
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from forge.github import APP, APP_ID
from forge.relay import Relay
from forge.server import Answer
from rig.wait import wait_for
from rig.wire import call

on_gitea = pytest.mark.parametrize("forge", ["gitea"], indirect=True)
on_github = pytest.mark.parametrize("forge", ["github"], indirect=True)


@pytest.mark.parametrize(
    ("status", "shown"), [(503, "answered 503"), (401, "may have lapsed"), (404, "404")]
)
def test_a_forge_in_trouble_delays_posts_and_loses_none(onit, team, relay, status, shown):
    onit.start()
    team.say(issue := team.issue(), "@onit\n$ hold; echo Done.")
    wait_for("its run", onit.runs)

    relay.interjects = lambda _: Answer(status)
    onit.release()
    team.say(issue, "@onit\n$ echo Again.")
    wait_for("its end", lambda: onit.admin("tasks")["tasks"][0]["state"] == "completed")
    wait_for(
        "a try at the post",
        lambda: any("comments" in it.target and got == status for it, got in relay.calls),
    )
    wait_for("the trouble to show", lambda: shown in (onit.forge_status()["error"] or ""))
    relay.interjects = lambda _: None

    team.wait_for_post(issue, number=2)
    assert sorted(team.posts(issue)) == ["Again.", "Done."]
    wait_for("the trouble to pass", lambda: onit.forge_status()["error"] is None)


@on_github
@pytest.mark.parametrize("header", ["retry-after", "x-ratelimit-reset"])
def test_a_limit_is_waited_out(onit, relay, header):
    onit.start()
    times = []

    def limit_once(_):
        times.append(time.time())
        wait = (
            {header: "3"}
            if header == "retry-after"
            else {header: str(int(time.time()) + 4), "x-ratelimit-remaining": "0"}
        )
        return Answer(403, headers=wait) if len(times) == 1 else None

    relay.interjects = limit_once

    wait_for("the next call", lambda: times[1:])
    assert times[1] - times[0] >= 3


@on_github
def test_watching_what_does_not_change_costs_nothing(onit, team, relay):
    onit.start()
    team.label(issue := team.issue())
    team.wait_for_post(issue)

    def is_free():
        relay.calls.clear()
        wait_for("two looks", lambda: sum("check-runs" in it.target for it, _ in relay.calls) > 1)
        return {status for _, status in relay.calls} == {304}

    wait_for("polls that are all conditional", is_free)


def test_the_token_reaches_no_worker_file_log_or_argument(onit, team, root):
    token = team.forge.tokens["onit"]
    forms = [token, base64.b64encode(f"x-access-token:{token}".encode()).decode()]
    (root / "bin").mkdir()
    path = onit.environment["PATH"]
    (root / "bin/git").write_text(
        f'#!/bin/sh\necho "$@" >>{root}/state/arguments\nPATH={path} exec git "$@"\n'
    )
    (root / "bin/git").chmod(0o755)
    del onit.config["worker"]["forge"]["token"]
    onit.environment |= {
        "ONIT_WORKER__FORGE__TOKEN": token,
        "PATH": f"{root}/bin:{path}",
        "RUST_LOG": "trace",
    }
    onit.start(worker={"git": {"setup": ["sh", "-c", "env >$HOME/of-setup"]}})

    team.say(issue := team.issue(), "@onit\n$ (env; git config --list) >work; echo Done.")

    assert "Pull request: " in team.wait_for_post(issue)
    assert "push" in (onit.folder / "arguments").read_text()
    files = [
        it for folder in (onit.folder, root / "project") for it in folder.rglob("*") if it.is_file()
    ]
    assert [it for it in files if any(form.encode() in it.read_bytes() for form in forms)] == []


@on_gitea
def test_the_token_follows_no_redirect(onit, team, relay):
    with Relay(team.forge.url) as elsewhere:
        onit.start()
        relay.interjects = lambda it: Answer(302, headers={"location": elsewhere.url + it.target})

        task = onit.send("Work.")

        wait_for("the fetch to fail", lambda: "ended" in onit.events(task.id))
        wait_for("the poll to fail", lambda: "moved" in (onit.forge_status()["error"] or ""))
        assert elsewhere.calls == []
        elsewhere.shutdown()


@on_github
def test_an_app_makes_its_own_token(onit, team, table, root):
    key = rsa.generate_private_key(65537, 2048)
    (root / "app.pem").write_bytes(
        key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    )
    team.forge.app_key = key.public_key().public_bytes(
        Encoding.PEM, PublicFormat.SubjectPublicKeyInfo
    )
    team.call("alice", "PUT", f"collaborators/{APP}", {"permission": "push"})
    del table["token"]
    table |= {"app_id": APP_ID, "private_key_file": root / "app.pem"}
    onit.start()
    team.forge.tokens[APP] = "the-next-token-0000"

    team.say(issue := team.issue(), "@onit-app go")

    assert "Pull request: " in team.wait_for_post(issue)
    assert team.pulls()[0]["user"]["login"] == APP


def test_doctor_names_the_rights_that_a_token_lacks(onit, team, table):
    def doctor(token):
        table["token"] = token
        onit.configure()
        return onit.run("doctor", "--config", onit.config_file)

    good = doctor(team.forge.tokens["onit"])
    assert (good.returncode, "@onit may push" in good.stdout) == (0, True), good.stdout
    assert "may not push" in doctor(team.forge.tokens["rita"]).stdout
    assert "does not take the token" in doctor("wrong").stdout
    if team.is_gitea:
        narrow = team.forge.new_token("onit", "write:repository,read:issue,read:user")
        assert "may not write to issues" in doctor(narrow).stdout


@on_gitea
def test_a_webhook_hastens_the_poll_and_must_be_signed(onit, team, table):
    table |= {"poll_seconds": 3600, "webhook_secret": "the-webhooks-secret"}
    onit.start()
    url = f"{onit.url}/forge"
    config = {"url": url, "content_type": "json", "secret": table["webhook_secret"]}
    team.call(
        "alice",
        "POST",
        "hooks",
        {"type": "gitea", "active": True, "events": ["issue_comment"], "config": config},
    )
    wait_for("the first poll", lambda: onit.forge_status()["polled_at"])

    def status_of(body, secret=table["webhook_secret"]):
        signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        return call(url, body, headers={"x-hub-signature-256": f"sha256={signature}"}).status

    team.say(issue := team.issue(), "@onit\n$ echo Done.")

    assert team.wait_for_post(issue) == "Done."
    assert [status_of(b"{}"), status_of(b"{}", "wrong"), status_of(b"payload=")] == [200, 401, 400]
    assert status_of(b" " * ((8 << 20) + 1)) == 413
