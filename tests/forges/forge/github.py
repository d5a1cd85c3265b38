"""A stand-in for GitHub: its transport, logins, pages and ETags. `repository.py` has its routes."""

import base64
import hashlib
import json
import subprocess
import threading
import time
import traceback
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import jwt

from rig.wire import Json

from .description import Operation
from .gitea import PEOPLE
from .repository import ROUTES, Refusal, Repository, stamp, user
from .server import Answer, Call, Server

APP_ID = 7
APP = "onit-app[bot]"
OWN_ROUTES = {
    ("GET", "/user"): "whoami",
    ("POST", "/user/repos"): "create",
    ("GET", "/app"): "app",
    ("GET", "/repos/{owner}/{repo}/installation"): "installation",
    ("POST", "/app/installations/{installation_id}/access_tokens"): "token",
}


class GitHub(Server):
    kind = "github"

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tokens = {name: f"token-of-{name}-0000" for name in (*PEOPLE, APP)}
        self.repositories: dict[str, Repository] = {}
        self.app_key = b""
        # Calls that the description does not allow, and faults of the stand-in's own.
        self.faults: list[str] = []
        self._routes = [(Operation(*route), name) for route, name in (OWN_ROUTES | ROUTES).items()]
        self._lock = threading.Lock()
        super().__init__()
        self.api = f"{self.url}/api/v3"

    def answer(self, call: Call) -> Answer:
        try:
            login = self._login(call.headers.get("authorization", ""))
            if not call.target.startswith("/api/v3/"):
                return self._git(call, login)
            with self._lock:
                return self._api(call, login)
        except Refusal as refusal:
            headers = {"www-authenticate": "Basic"} if refusal.status == 401 else {}
            return Answer(refusal.status, json.dumps({"message": refusal.words}).encode(), headers)
        except Exception:
            self.faults.append(f"{call.method} {call.target}: {traceback.format_exc()[-1500:]}")
            return Answer(500)

    def _login(self, header: str) -> str:
        scheme, _, token = header.partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        if token.count(".") == 2:
            claims = jwt.api_jws.decode(token, self.app_key, ["RS256"])
            assert json.loads(claims)["iss"] == APP_ID
            assert (
                json.loads(claims)["iat"]
                < time.time()
                < json.loads(claims)["exp"]
                < time.time() + 600
            )
            return "the App itself"
        for login, known in self.tokens.items():
            if token == known:
                return login
        raise Refusal(401, "Bad credentials")

    def _api(self, call: Call, login: str) -> Answer:
        address = urlsplit(call.target.removeprefix("/api/v3"))
        query, body = dict(parse_qsl(address.query)), json.loads(call.body or "null")
        matches = [
            (it, name, match)
            for it, name in self._routes
            if it.method == call.method and (match := it.path.fullmatch(address.path))
        ]
        operation, name, match = matches[0]
        operation.check_request(query, body)
        steps = [unquote(it) for it in match.groups()]
        if name in OWN_ROUTES.values():
            status, value = self._own(name, login, body)
        elif repository := self.repositories.get(steps[1]):
            status, value = getattr(repository, name)(login, body or query, *steps[2:])
        else:
            raise Refusal(404, "Not Found")
        if status in (204, 302):
            return Answer(status, headers={"location": str(value)})
        size, page = int(query.get("per_page", 30)), int(query.get("page", 1))
        headers = {}
        if isinstance(value, list):
            headers = (
                {"link": '<https://elsewhere.invalid>; rel="next"'} if value[size * page :] else {}
            )
            value = value[size * (page - 1) : size * page]
        etag = f'"{hashlib.sha256(json.dumps(value).encode()).hexdigest()}"'
        if call.headers.get("if-none-match") == etag:
            return Answer(304)
        return Answer(
            status, json.dumps(operation.answer(status, value)).encode(), headers | {"etag": etag}
        )

    def _own(self, name: str, login: str, body: Json) -> tuple[int, object]:
        assert (login == "the App itself") == (name in ("app", "installation", "token")), login
        if name == "create":
            self.repositories[body["name"]] = Repository(
                self.folder / login / f"{body['name']}.git"
            )
            return 201, {}
        answers: dict[str, tuple[int, object]] = {
            "whoami": (200, user(login)),
            "app": (200, {"slug": APP.removesuffix("[bot]")}),
            "installation": (200, {"id": 3, "account": None}),
            "token": (201, {"token": self.tokens[APP], "expires_at": stamp(time.time() + 3600)}),
        }
        return answers[name]

    def _git(self, call: Call, login: str) -> Answer:
        address = urlsplit(call.target)
        repository = self.repositories[address.path.split("/")[2].removesuffix(".git")]
        if "receive-pack" in call.target and login not in repository.writers:
            raise Refusal(403, "Permission denied")
        variables = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": call.headers.get("git-protocol", ""),
            "HTTP_CONTENT_ENCODING": call.headers.get("content-encoding", ""),
            "CONTENT_TYPE": call.headers.get("content-type", ""),
            "REQUEST_METHOD": call.method,
            "PATH_INFO": address.path,
            "QUERY_STRING": address.query,
            "REMOTE_USER": login,
        }
        output = subprocess.run(
            ["env", *map("=".join, variables.items()), "git", "http-backend"],
            input=call.body,
            stdout=subprocess.PIPE,
            check=False,
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        return Answer(200, body, dict(line.split(": ", 1) for line in head.decode().splitlines()))
