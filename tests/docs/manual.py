"""The pages of the manual, taken apart into code blocks and prose."""

import re
from dataclasses import dataclass

import pytest

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

_FENCED = re.compile(r"^( *)```(.*?)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    label: str
    code: str
    line: int


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for match in _FENCED.finditer(text):
        indent, label, code = match.groups()
        line = text.count("\n", 0, match.start(3)) + 1
        yield Block(label, re.sub(f"(?m)^{indent}", "", code), line)


def prose(page):
    return _FENCED.sub("", page.read_text(encoding="utf-8"))
