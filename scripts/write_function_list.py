"""Writes docs/functions.md from the function table of the plait that Python finds."""

from pathlib import Path

import plait

PAGE = Path(__file__).parents[1] / "docs/functions.md"

HEAD = """\
<!-- Written by scripts/write_function_list.py, from the rows in src/function_table/. -->
# Functions

These have the same parameters in Python and in [`plait eval`](command-line.md#expressions), and the
same names in C++. A dot marks those that Python's tensors also have as methods. The
[reference](reference.md) lists the library's other names.
"""


def cell(text: str) -> str:
    return text.replace("|", r"\|")


def page() -> str:
    lines = [HEAD]
    for header, rows in plait._core._function_table().items():
        lines += [f"## [{header}](../include/plait/{header}.h)", ""]
        lines += ["| function | gives |", "| --- | --- |"]
        for signature, doc, is_method in rows:
            lines.append(f"| `{'.' * is_method}{signature}` | {cell(doc)} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
