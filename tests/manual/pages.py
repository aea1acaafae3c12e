"""The manual's pages, and the commands and code on them."""

import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}


def examples(page):
    """In order, each Python block as text, and each shell command as a list of words."""
    for token in MarkdownIt().parse(PAGES[page]):
        if token.type == "fence" and token.info == "python":
            yield token.content
        elif token.type == "fence" and token.info == "sh":
            lines = token.content.replace("\\\n", " ").splitlines()
            yield from filter(None, (shlex.split(line, comments=True) for line in lines))


def inline_code(page):
    tokens = MarkdownIt().enable("table").parse(PAGES[page])
    return [span.content for token in tokens for span in token.children or () if span.type == "code_inline"]


def paths_read(example):
    """The first part of each path that an example names, but for where a command writes."""
    if isinstance(example, str):
        words = re.findall(r'"([^"\n]+)"', example)
    else:
        words = [word for before, word in zip(["", *example], example, strict=False) if before != "-o"]
    return {re.split("[/:]", word.rpartition("=")[2].removeprefix("./"))[0] for word in words}
