"""The worker. It does what `plans/MESSAGE.json` says, and records its input under `turns/`."""

import base64
import json
import os
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit


def post(route: str, body: object) -> None:
    url = urlsplit(os.environ["ONIT_TURN_URL"])
    headers = {"authorization": f"Bearer {os.environ['ONIT_TURN_TOKEN']}"}
    headers["content-type"] = "application/json"
    connection = HTTPConnection(url.netloc)
    connection.request("POST", f"{url.path}/{route}", json.dumps(body), headers)
    assert connection.getresponse().status == 200


def main() -> None:
    message, turn = os.environ["ONIT_MESSAGE_ID"], os.environ["ONIT_TURN"]
    plan = json.loads(Path(f"plans/{message}.json").read_text())
    given = sys.stdin.buffer.read().decode()
    if plan.get("waits"):
        Path(f"waiting.{message}").touch()
        while not Path("reopened").exists():
            time.sleep(0.1)

    values = [json.loads(line) for line in given.split("\n") if line.startswith('{"')]
    for file in (it for it in values if "path" in it):
        file["raw"] = base64.b64encode(Path(file.pop("path")).read_bytes()).decode()
    record = json.dumps({"text": given, "values": values})
    Path(f"turns/{message}.{turn}.{time.time_ns()}").write_text(record)

    if "delegates" in plan and turn == "1":
        post("delegate", {"peer": "reviewer", "text": plan["delegates"]})
    elif "outcome" in plan:
        post("outcome", plan["outcome"])
    else:
        sys.exit(plan["crashes"])


if __name__ == "__main__":
    main()
