"""A repository on either forge, as its people use it.

alice owns it, bob, onit and robot may push, and rita may read.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from rig.git import commit, create_repository, git
from rig.wait import wait_for
from rig.wire import HttpError, Json, call

from .gitea import Gitea
from .github import GitHub

FILES = {"answer": "42\n", ".github/README": "\n"}


class Team:
    def __init__(self, forge: Gitea | GitHub, folder: Path, organization: str = "") -> None:
        self.forge, self.is_gitea, name = forge, forge.kind == "gitea", f"r{uuid4().hex[:8]}"
        self.name, self.folder = f"{organization or 'alice'}/{name}", folder
        self.call(
            "alice",
            "POST",
            f"/orgs/{organization}/repos" if organization else "/user/repos",
            {"name": name},
        )
        write, read = ("write", "read") if self.is_gitea else ("push", "pull")
        for person, right in {"bob": write, "onit": write, "robot": write, "rita": read}.items():
            self.call("alice", "PUT", f"collaborators/{person}", {"permission": right})
        create_repository(folder, FILES)
        git(folder, "remote", "add", "origin", self.git_url("alice"))
        git(folder, "push", "--quiet", "origin", "main")
        self.label_name: str | int = "onit"
        if self.is_gitea:
            self.label_name = self.call(
                "alice", "POST", "labels", {"name": "onit", "color": "#000000"}
            )["id"]
            wait_for("the push to be known", lambda: not self.call("alice", "GET", "")["empty"])

    def call(self, person: str, method: str, path: str, body: Json | None = None) -> Any:
        path = path if path.startswith("/") else f"/repos/{self.name}/{path}".rstrip("/")
        got = call(self.forge.api + path, body, method=method, token=self.forge.tokens[person])
        if got.status >= 300:
            raise HttpError(f"{method} {path}: {got.status} {got.body[:300]!r}")
        return json.loads(got.body or "null")

    def git_url(self, person: str, name: str = "") -> str:
        login = f"//{person}:{self.forge.tokens[person]}@"
        return f"{self.forge.url.replace('//', login)}/{name or self.name}.git"

    def issue(self, person: str = "alice", title: str = "A bug", body: str = "It breaks.") -> int:
        return int(self.call(person, "POST", "issues", {"title": title, "body": body})["number"])

    def say(self, thread: int, words: str, person: str = "alice") -> int:
        return int(self.call(person, "POST", f"issues/{thread}/comments", {"body": words})["id"])

    def label(self, issue: int, person: str = "alice") -> None:
        self.call(person, "POST", f"issues/{issue}/labels", {"labels": [self.label_name]})

    def assign(self, issue: int) -> None:
        method, path = ("PATCH", "") if self.is_gitea else ("POST", "/assignees")
        self.call("alice", method, f"issues/{issue}{path}", {"assignees": ["onit"]})

    def close(self, thread: int) -> None:
        self.call("alice", "PATCH", f"issues/{thread}", {"state": "closed"})

    def posts(self, thread: int, kind: str = "") -> list[str]:
        """onit's comments there, or those of one kind, less their markers."""
        found = (
            it["body"].split(" -->", 1)
            for it in self.call("alice", "GET", f"issues/{thread}/comments")
            if it["user"]["login"].startswith("onit") and " -->" in it["body"]
        )
        return [words.strip() for marker, words in found if marker.split()[-1].startswith(kind)]

    def wait_for_post(self, thread: int, kind: str = "outcome", number: int = 1) -> str:
        return wait_for(
            f"{kind} {number} on {thread}", lambda: self.posts(thread, kind)[number - 1 :], 0.2
        )[0]

    def reactions(self, post: str) -> list[str]:
        return [
            it["user"]["login"]
            for it in self.call("alice", "GET", f"issues/{post}/reactions") or []
        ]

    def pulls(self) -> list[Json]:
        size, found = "limit" if self.is_gitea else "per_page", list[Json]()
        while page := self.call(
            "alice", "GET", f"pulls?state=all&{size}=50&page={(len(found) + 49) // 50 + 1}"
        ):
            found += page
        return sorted(found, key=lambda it: it["number"])

    def head(self, branch: str) -> str:
        git(self.folder, "fetch", "--quiet", "origin")
        return git(self.folder, "rev-parse", f"origin/{branch}")

    def read(self, branch: str, name: str) -> str:
        return git(self.folder, "show", f"{self.head(branch)}:{name}")

    def push(self, branch: str, files: dict[str, str], start: str = "") -> None:
        git(self.folder, "switch", "--quiet", "--detach", self.head(start or branch))
        commit(self.folder, files)
        git(self.folder, "push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")

    def open_pull(self, branch: str, person: str = "bob") -> int:
        """A stranger's comes from a fork."""
        self.push(branch, {"theirs": "1\n"}, "main")
        if person == "eve" and self.is_gitea:
            self.call("eve", "POST", "forks", {})
        body = {
            "head": f"eve:{branch}" if person == "eve" else branch,
            "base": "main",
            "title": "Theirs",
        }
        return int(self._once_it_is_ready(person, "POST", "pulls", body)[0]["number"])

    def set_status(self, branch: str, state: str, words: str = "", name: str = "ci") -> None:
        self.call(
            "alice",
            "POST",
            f"statuses/{self.head(branch)}",
            {"state": state, "context": name, "description": words},
        )

    def review(self, pull: int, words: str, inline: str, person: str = "bob") -> None:
        comments = [
            {"path": "work", "body": inline, "new_position" if self.is_gitea else "line": 1}
        ]
        self.call(
            person,
            "POST",
            f"pulls/{pull}/reviews",
            {"event": "REQUEST_CHANGES", "body": words, "comments": comments},
        )

    def merge(self, pull: int) -> None:
        method, body = ("POST", {"Do": "merge"}) if self.is_gitea else ("PUT", {})
        self._once_it_is_ready("alice", method, f"pulls/{pull}/merge", body)

    def _once_it_is_ready(self, person: str, method: str, path: str, body: Json) -> list[Any]:
        """Gitea takes a push in after it has answered."""

        def attempt() -> list[Any]:
            with suppress(HttpError):
                return [self.call(person, method, path, body)]
            return []

        return wait_for(path, attempt, 0.3)
