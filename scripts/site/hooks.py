"""What MkDocs adds to docs/: the README, the changelog, the reference, and linked source files."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import cpp_reference
import python_reference
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
OUTSIDE = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
# A block of code is passed over whole, since a C++ lambda looks like a link.
LINK = re.compile(r"(?s)```.*?```|\]\((?!https?:)([\w./-]+)(#[\w-]*)?\)")


def page_for(path: str) -> str:
    """Where a file of the repository is in the site."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    if path.startswith("include/plait/"):
        return cpp_reference.page_for(ROOT / path)
    return OUTSIDE.get(path) or f"source/{path.removesuffix('.md')}.md"


def written_pages() -> dict[str, str]:
    """The repository's path of each page that a person wrote, by its place in the site."""
    paths = [*OUTSIDE, *(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
    return {page_for(path): path for path in paths}


def resolved(path: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), link))


def linked_sources() -> Iterator[str]:
    for path in written_pages().values():
        for link, _ in LINK.findall((ROOT / path).read_text()):
            if link and page_for(target := resolved(path, link)).startswith("source/"):
                yield target


def on_config(config: MkDocsConfig) -> None:
    [section] = [entry["Reference"] for entry in config.nav or [] if "Reference" in entry]
    section[1:] = [
        {"Python": [*map(python_reference.page_for, python_reference.MODULES)]},
        {"C++": [*map(cpp_reference.page_for, cpp_reference.HEADERS)]},
    ]


def on_files(files: Files, config: MkDocsConfig) -> None:
    pages = {page: (ROOT / path).read_text() for path, page in OUTSIDE.items()}
    for path in linked_sources():
        text, language = (ROOT / path).read_text(), Path(path).suffix[1:]
        listing = f"# {path}\n\n````{language}\n{text}````\n"
        pages[page_for(path)] = text if language == "md" else listing
    pages |= python_reference.pages() | cpp_reference.pages()
    for page, text in pages.items():
        files.append(File.generated(config, page, content=text))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Links are written for the repository, and all written pages are at the top of the site."""
    if (path := written_pages().get(page.file.src_uri)) is None:
        return markdown

    def moved(found: re.Match[str]) -> str:
        return f"]({page_for(resolved(path, found[1]))}{found[2] or ''})" if found[1] else found[0]

    return LINK.sub(moved, markdown)
