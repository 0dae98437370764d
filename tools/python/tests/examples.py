"""The fenced blocks of the README and the docs."""

import dataclasses
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]


@dataclasses.dataclass(frozen=True)
class Block:
    language: str
    line: int
    text: str


def blocks(page: Path, *languages: str) -> list[Block]:
    text = page.read_text()
    fences = re.finditer(r"^ *```(\w*)\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL)
    return [
        Block(fence[1], text.count("\n", 0, fence.start(2)) + 1, textwrap.dedent(fence[2]))
        for fence in fences
        if fence[1] in languages
    ]
