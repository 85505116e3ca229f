"""A page for each public header: its declarations, with their comments as text."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from samples import uses

FOLDER = Path(__file__).parents[2] / "include/plait"
HEADERS = sorted(path for path in FOLDER.rglob("*.h") if path.parent.name != "detail")

# What a user has no need of. The headers are formatted, so indentation tells where each ends.
HIDDEN = re.compile(
    r"(?ms)^#(pragma|include)[^\n]*\n"
    r"|^namespace detail \{.*?^\}[^\n]*\n"
    r"|^namespace [\w:]+ \{\n(?:(?:class|struct) \w+;\n)+\}[^\n]*\n"
    r"|^(class|struct) \w+;\n"
    r"|^namespace [^\n]*\n|^\}  // namespace[^\n]*\n"
    r"|^\n? private:\n.*?(?=^\};|^ public:|^ protected:)"
)
DECLARED = re.compile(
    r"(?m)^(?:class|struct|enum class|using|concept) (?:\[\[\w+\]\] )?(\w+)"
    r"|^(?![ /#]|template)[^(=\n]*?(operator[^\w(]+|\w+)(?:\(| = |\{|;)"
)


def page_for(header: Path) -> str:
    return f"cpp/{'-'.join(header.relative_to(FOLDER).with_suffix('').parts)}.md"


def groups(header: Path) -> Iterator[tuple[str, str]]:
    """Each comment at the margin, and the declarations up to the next one or to a gap."""
    text = HIDDEN.sub("", header.read_text())
    for group in re.split(r"\n\n+(?=[^ \n])|(?<=[;}])\n(?=//)", text.strip()):
        lines = group.splitlines()
        count = next((i for i, line in enumerate(lines) if not line.startswith("//")), len(lines))
        yield "\n".join(line.lstrip("/")[1:] for line in lines[:count]), "\n".join(lines[count:])


def escaped(comment: str) -> str:
    parts = comment.split("`")
    parts[::2] = [html.escape(part, quote=False).replace("*", r"\*") for part in parts[::2]]
    return "`".join(parts)


def page(header: Path) -> str:
    parts = [f"# plait/{header.relative_to(FOLDER)}"]
    for comment, code in groups(header):
        names = dict.fromkeys(kind or other for kind, other in DECLARED.findall(code))
        if names:
            parts.append("## " + ", ".join(f"`{name}`" for name in names))
        parts += [escaped(comment), f"```cpp\n{code}\n```" * bool(code)]
        if names:
            parts.append(uses(rf"\b({'|'.join(map(re.escape, names))})\b", "cpp"))
    return "\n\n".join(filter(None, parts))


def pages() -> dict[str, str]:
    return {page_for(header): page(header) for header in HEADERS}
