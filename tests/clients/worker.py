"""A `command` worker that does what the first line says, or else repeats the text in capitals."""

import base64
import json
import os
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen


def main() -> None:
    order, *attachments = sys.stdin.read().splitlines()
    match order.split(maxsplit=1):
        case ["ask"]:
            name_outcome(intent="ask_caller", text="Which branch?")
        case ["fail"]:
            name_outcome(intent="fail", text="The build is broken.")
        case ["sleep", seconds]:
            time.sleep(float(seconds))
            print("Rested.")
        case ["await", path]:
            while not Path(path).exists():
                time.sleep(0.02)
            print("Released.")
        case ["return"]:
            parts = [returned(json.loads(line)) for line in attachments]
            name_outcome(intent="complete", text="Returned.", artifacts=[{"parts": parts}])
        case _:
            print(order.upper())


def returned(attachment: dict[str, str]) -> dict[str, object]:
    """The part that came. A file's bytes are reversed, to show that they got this far."""
    if path := attachment.pop("path", None):
        return {**attachment, "raw": base64.b64encode(Path(path).read_bytes()[::-1]).decode()}
    return {**attachment} if "url" in attachment else {"data": attachment}


def name_outcome(**outcome: object) -> None:
    headers = {"Authorization": f"Bearer {os.environ['ONIT_TURN_TOKEN']}"}
    url = f"{os.environ['ONIT_TURN_URL']}/outcome"
    urlopen(Request(url, json.dumps(outcome).encode(), headers)).close()


if __name__ == "__main__":
    main()
