"""Content of any size, made of what is easily damaged."""

import base64
from random import Random

from rig.wire import Json

AWKWARD = "\U0001f980 \U0001f469\u200d\U0001f4bb é\u2028 \x00\x01\x1b[0m\x7f\t\r\n\"'\\ \\u0000 %s"


def text(seed: str, size: int) -> str:
    """About that many bytes. It ends in no white space, which onit would trim from an answer."""
    return f"{seed} {AWKWARD} {Random(seed).randbytes(size // 2).hex()}."


def data(seed: str, size: int) -> Json:
    odd = {"": None, "ü\x00": [True, -1, 0.25, 2**53 - 1, [], {}], "raw": "no file", "text": 7}
    return odd | {"rows": [{"a": n} for n in range(min(size // 8, 500))], "log": text(seed, size)}


def parts(seed: str, size: int) -> list[Json]:
    """One of each kind. The file has the whole size, and the text and the data an eighth each."""
    raw = base64.b64encode(Random(seed).randbytes(size)).decode()
    return [
        {"text": text(f"text of {seed}", size // 8), "metadata": {"note": AWKWARD}},
        {"raw": raw, "filename": f"{seed} \U0001f980.bin", "mediaType": "application/x-test"},
        {"data": data(f"data of {seed}", size // 8)},
        {"url": f"https://files.invalid/{seed}", "mediaType": "text/plain"},
    ]
