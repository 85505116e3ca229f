"""Finds the samples of the manual that use a name. The tests run all of them."""

import re
from functools import cache
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
MOST_LINKS = 3


@cache
def samples(language: str) -> list[tuple[str, str]]:
    """Each one's code, and a link to its section from a page of the reference."""
    found = []
    for page in sorted(DOCS.glob("*.md")):
        link = ""
        for part in re.finditer(r"(?ms)^```(\w*)\n(.*?)^```|^#+ ([^\n]*)", page.read_text()):
            if title := part[3]:
                anchor = re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                link = f"[{title}](../{page.name}#{anchor})"
            elif part[1] == language:
                found.append((part[2], link))
    return found


def uses(pattern: str, language: str) -> str:
    links = dict.fromkeys(link for code, link in samples(language) if re.search(pattern, code))
    return f"Examples: {', '.join([*links][:MOST_LINKS])}." if links else ""
