"""One of the stand-in's repositories.

Each route takes a login, the body or the query, and the path's ids.
"""

import itertools
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rig.git import git
from rig.wire import Json

Reply = tuple[int, object]
_ROUTES = """
GET . show
PUT collaborators/{username} invite
GET collaborators/{username}/permission permission
GET issues list_issues
POST issues open_issue
PATCH issues/{issue_number} edit_issue
POST issues/{issue_number}/labels label
POST issues/{issue_number}/assignees assign
GET issues/{issue_number}/events list_events
GET issues/{issue_number}/comments list_comments
POST issues/{issue_number}/comments comment
PATCH issues/comments/{comment_id} edit_comment
GET issues/{issue_number}/reactions list_reactions
POST issues/{issue_number}/reactions react
GET issues/comments/{comment_id}/reactions list_reactions
POST issues/comments/{comment_id}/reactions react
GET pulls list_pulls
POST pulls open_pull
GET pulls/{pull_number} show_pull
PUT pulls/{pull_number}/merge merge
GET pulls/{pull_number}/reviews list_reviews
POST pulls/{pull_number}/reviews review
GET pulls/{pull_number}/reviews/{review_id}/comments list_inline
GET git/commits/{commit_sha} show_commit
POST statuses/{sha} set_status
GET commits/{ref}/status show_status
GET commits/{ref}/check-runs list_check_runs
GET actions/runs list_runs
GET actions/runs/{run_id}/jobs list_jobs
GET actions/jobs/{job_id}/logs show_log
"""
ROUTES = {
    (method, f"/repos/{{owner}}/{{repo}}/{path}".removesuffix("/.")): name
    for method, path, name in map(str.split, _ROUTES.strip().splitlines())
}
IDS = itertools.count(10_000)


@dataclass
class Refusal(Exception):
    status: int
    words: str


def stamp(at: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def user(login: str) -> Json:
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class Repository:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        git(folder, "init", "--bare", "--initial-branch=main")
        self.folder, self.writers = folder, {folder.parent.name}
        self.issues: dict[str, Json] = {}
        self.pulls: dict[str, Json] = {}
        self.comments: dict[str, tuple[str, Json]] = {}
        # By a kind, and the id of what they belong to.
        self.lists: dict[tuple[str, str], list[Json]] = defaultdict(list)
        self.log_url = ""

    def show(self, _login: str, _: Json) -> Reply:
        return 200, {"default_branch": "main"}

    def invite(self, _login: str, body: Json, name: str) -> Reply:
        self.writers |= {name} if body["permission"] == "push" else set()
        return 204, None

    def permission(self, _login: str, _: Json, name: str) -> Reply:
        return 200, {"permission": "write" if name in self.writers else "read"}

    def list_issues(self, _login: str, query: Json) -> Reply:
        return 200, [
            it for it in reversed(self.issues.values()) if it["updated_at"] >= query["since"]
        ]

    def open_issue(self, login: str, body: Json) -> Reply:
        number = len(self.issues) + 1
        issue = {
            "number": number,
            "title": body["title"],
            "body": body.get("body"),
            "user": user(login),
        }
        self.issues[str(number)] = issue | {"state": "open", "labels": [], "assignees": []}
        return 201, self._touch(str(number))

    def edit_issue(self, _login: str, body: Json, number: str) -> Reply:
        closed_at = stamp() if body.get("state") == "closed" else None
        return 200, self._touch(number, **body, closed_at=closed_at)

    def label(self, login: str, body: Json, number: str) -> Reply:
        labels = [{"name": it} for it in body["labels"]]
        self._touch(number)
        self._note(login, number, event="labeled", label=labels[0])
        self.issues[number]["labels"] = labels
        return 200, []

    def assign(self, login: str, body: Json, number: str) -> Reply:
        [assignee] = map(user, body["assignees"])
        self._note(
            assignee["login"], number, event="assigned", assignee=assignee, assigner=user(login)
        )
        return 201, self._touch(number, assignees=[assignee])

    def list_events(self, _login: str, _: Json, number: str) -> Reply:
        return 200, self.lists["events", number]

    def list_comments(self, _login: str, _: Json, number: str) -> Reply:
        return 200, [it for thread, it in self.comments.values() if thread == number]

    def comment(self, login: str, body: Json, number: str) -> Reply:
        if len(body["body"]) > 65_536:
            raise Refusal(422, "Body is too long")
        now = self._touch(number)["updated_at"]
        comment = body | {
            "id": next(IDS),
            "user": user(login),
            "created_at": now,
            "updated_at": now,
        }
        self.comments[str(comment["id"])] = (number, comment)
        return 201, comment

    def edit_comment(self, _login: str, body: Json, comment_id: str) -> Reply:
        number, comment = self.comments[comment_id]
        comment |= body | {"updated_at": self._touch(number)["updated_at"]}
        return 200, comment

    def list_reactions(self, _login: str, _: Json, post: str) -> Reply:
        return 200, self.lists["reactions", post]

    def react(self, login: str, body: Json, post: str) -> Reply:
        if post not in self.comments and post not in self.issues:
            raise Refusal(404, "Not Found")
        reaction, known = body | {"user": user(login)}, self.lists["reactions", post]
        if reaction in known:
            return 200, reaction
        known.append(reaction)
        return 201, reaction

    def list_pulls(self, _login: str, query: Json) -> Reply:
        def is_wanted(pull: Json) -> bool:
            head = f"{self.folder.parent.name}:{pull['head']['ref']}"
            return query["state"] in ("all", pull["state"]) and query.get("head", head) == head

        return 200, list(filter(is_wanted, map(self._pull, self.pulls)))

    def open_pull(self, login: str, body: Json) -> Reply:
        if any(
            it["head"] == body["head"] and self.issues[n]["state"] == "open"
            for n, it in self.pulls.items()
        ):
            raise Refusal(422, "Validation Failed")
        self.open_issue(login, body)
        number = str(len(self.issues))
        self.issues[number]["pull_request"], self.pulls[number] = {}, body
        return 201, self._pull(number)

    def show_pull(self, _login: str, _: Json, number: str) -> Reply:
        pull = self._pull(number)
        return 200, pull | {"mergeable": self._merged_tree(pull) is not None}

    def merge(self, _login: str, _: Json, number: str) -> Reply:
        pull = self._pull(number)
        parents = ["-p", pull["base"]["sha"], "-p", pull["head"]["sha"]]
        commit = git(
            self.folder, "commit-tree", *parents, "-m", "Merge", self._merged_tree(pull) or ""
        )
        git(self.folder, "update-ref", f"refs/heads/{pull['base']['ref']}", commit)
        self.pulls[number]["merged_at"] = stamp()
        self._touch(number, state="closed", closed_at=stamp())
        return 200, {"merged": True}

    def list_reviews(self, _login: str, _: Json, number: str) -> Reply:
        return 200, self.lists["reviews", number]

    def review(self, login: str, body: Json, number: str) -> Reply:
        state = {"REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}[body["event"]]
        review = {"id": next(IDS), "user": user(login), "body": body["body"], "state": state}
        self.lists["reviews", number].append(
            review | {"submitted_at": self._touch(number)["updated_at"]}
        )
        for it in body["comments"]:
            inline = {
                "user": user(login),
                "path": it["path"],
                "body": it["body"],
                "diff_hunk": "@@",
            }
            self.lists["inline", str(review["id"])].append(inline)
        return 200, review

    def list_inline(self, _login: str, _: Json, _number: str, review: str) -> Reply:
        return 200, self.lists["inline", review]

    def show_commit(self, _login: str, _: Json, commit: str) -> Reply:
        return 200, {"message": git(self.folder, "log", "-1", "--format=%B", commit)}

    def set_status(self, _login: str, body: Json, commit: str) -> Reply:
        others = [it for it in self.lists["statuses", commit] if it["context"] != body["context"]]
        self.lists["statuses", commit] = [*others, body]
        return 201, body

    def show_status(self, _login: str, _: Json, commit: str) -> Reply:
        return 200, {"statuses": self.lists["statuses", commit]}

    def list_check_runs(self, _login: str, _: Json, commit: str) -> Reply:
        return 200, {"check_runs": self.lists["check runs", commit]}

    def list_runs(self, _login: str, query: Json) -> Reply:
        return 200, {"workflow_runs": self.lists["runs", query["head_sha"]]}

    def list_jobs(self, _login: str, _: Json, _run: str) -> Reply:
        return 200, {
            "jobs": [
                {"id": 1, "name": "lint", "conclusion": "success"},
                {"id": 2, "name": "test", "conclusion": "failure"},
            ]
        }

    def show_log(self, _login: str, _: Json, job: str) -> Reply:
        return 302, f"{self.log_url}/{job}"

    def _touch(self, number: str, **changes: object) -> Json:
        self.issues[number] |= changes | {"updated_at": stamp()}
        return self.issues[number]

    def _note(self, actor: str, number: str, **event: object) -> None:
        self.lists["events", number].append(
            event | {"id": next(IDS), "actor": user(actor), "created_at": stamp()}
        )

    def _pull(self, number: str) -> Json:
        def end(name: str) -> Json:
            """A fork's branch is named as `OWNER:BRANCH`, and is kept here too."""
            owner, _, branch = name.rpartition(":")
            commit = (self.folder / "refs/heads" / branch).read_text().strip()
            return {"ref": branch, "sha": commit, "repo": {"id": 2 if owner else 1}}

        issue, pull = self.issues[number], self.pulls[number]
        shared = {
            name: issue.get(name)
            for name in ("number", "title", "body", "user", "state", "closed_at")
        }
        own = {
            "html_url": f"https://github.invalid/pull/{number}",
            "merged_at": pull.get("merged_at"),
        }
        return (
            shared
            | own
            | {
                "head": end(pull["head"]),
                "base": end(pull["base"]),
                "draft": pull.get("draft", False),
            }
        )

    def _merged_tree(self, pull: Json) -> str | None:
        try:
            return git(
                self.folder, "merge-tree", "--write-tree", pull["base"]["sha"], pull["head"]["sha"]
            )
        except subprocess.CalledProcessError:
            return None
