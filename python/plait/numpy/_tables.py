"""Tables of numbers as text. plait reads the plain ones, and NumPy itself does the rest."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy

from .. import _core
from ._arguments import CPU, ArrayLike, DeviceLike, DTypeLike, refuse
from ._array import ndarray
from ._conversion import asarray, first_tensor
from ._creation import chosen_device
from ._drafts import drafted, is_path

__all__ = ["genfromtxt", "loadtxt", "savetxt"]

# A spreadsheet's error values, as in src/io/rows.cpp. They are cells, but begin as comments do.
_ERROR_CELL = re.compile(
    r"\s*(#(N/A|NA|NV|NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR|WERT|VALEUR)!))([,;|\s]|$)"
)


def _checked_lines(lines: Iterable[Any], skipped: int) -> Iterator[Any]:
    """The same lines, unless NumPy would drop one that holds data."""
    for number, line in enumerate(lines, 1):
        text = line.decode("latin-1") if isinstance(line, bytes) else line
        is_suspect = isinstance(text, str) and "#" in text and number > skipped
        if is_suspect and (cell := _ERROR_CELL.match(text)):
            raise ValueError(
                f"line {number} starts with a spreadsheet's error value, {cell[1]}, and would be "
                "dropped as a comment; genfromtxt with comments=None reads such cells as NaN"
            )
        yield line


def _plain_table(path: str, delimiter: str | None, skipped: int) -> ndarray | None:
    """By plait's faster reader, if the file has nothing in it that NumPy's would read otherwise.

    That reader also takes titles, gaps and words, and so the numbers that it finds are counted.
    """
    text = Path(path).read_bytes().removeprefix(codecs.BOM_UTF8)
    if not text.isascii() or (b"\r" in text and text.count(b"\r") != text.count(b"\r\n")):
        return None
    start = lines = 0
    while lines < skipped or text.startswith(b"#", start):
        end = text.find(b"\n", start) + 1
        if end == 0 or _ERROR_CELL.match(text[start:end].decode()):
            return None
        start, lines = end, lines + 1
    text, marks = text[start:], (delimiter or " \t").encode()
    if text.translate(None, b"0123456789.eE+-\r\n" + marks):
        return None
    try:
        table = _core.load(
            path,
            dtype="float64",
            device=CPU,
            delimiter=delimiter or " ",
            decimal=".",
            header=False,
            skip_lines=range(1, lines + 1),
            keep_totals=True,
        )
    except ValueError:
        return None
    rows = text.count(b"\n") + (not text.endswith(b"\n"))
    if len(table) != rows or (delimiter and text.count(marks) != table.size - rows):
        return None
    return None if _core.any(_core.isnan(table)) else asarray(table)


@contextlib.contextmanager
def _source(fname: Any, comments: Any, skipped: int, encoding: str) -> Iterator[Any]:
    """What NumPy is to read: with the default comments, lines that are checked as they pass."""
    if comments != "#" or not (is_path(fname) or isinstance(fname, Iterable)):
        yield fname
    elif is_path(fname):
        files: Any = numpy.lib.npyio.DataSource()  # It unpacks, as NumPy's readers do.
        codec = "latin-1" if encoding == "bytes" else encoding
        with files.open(os.fsdecode(fname), "rt", encoding=codec) as lines:
            yield _checked_lines(lines, skipped)
    else:
        yield _checked_lines(fname, skipped)


def _parsed(
    parse: Callable[[Any, str], Any],
    fname: Any,
    comments: Any,
    skipped: int,
    encoding: str | None,
    device: DeviceLike,
) -> Any:
    # NumPy would take a byte order mark for part of the first number.
    encoding = encoding or "utf-8-sig"
    try:
        with _source(fname, comments, skipped, encoding) as source:
            host = parse(source, encoding)
    except UnicodeDecodeError as error:
        error.reason += "; name the file's encoding, as in encoding='utf-16' or 'latin-1'"
        raise
    except ValueError as error:
        error.add_note("plait.load reads tables as spreadsheets save them, with titles and gaps")
        raise
    if isinstance(host, list):
        return [asarray(column, device=device) for column in host]
    if host.dtype.names:
        remedy = "skip the header and pick the numbers with `usecols`, or give unpack=True"
        refuse("reading a table", "records, which names or mixed dtypes make", remedy)
    return asarray(host, device=device)


def loadtxt(
    fname: Any,
    dtype: DTypeLike = float,
    comments: Any = "#",
    delimiter: str | None = None,
    converters: Any = None,
    skiprows: int = 0,
    usecols: Any = None,
    unpack: bool = False,
    ndmin: int = 0,
    encoding: str | None = None,
    max_rows: int | None = None,
    *,
    quotechar: str | None = None,
    like: ArrayLike = None,
) -> Any:
    """A table of numbers from text: a file, or its lines."""
    device = chosen_device(None, like)
    is_default = all(x is None for x in (converters, usecols, encoding, max_rows, quotechar))
    is_usual = dtype in (float, "float64", numpy.float64) and comments == "#" and ndmin in (0, 2)
    is_simple = delimiter in (None, ",", ";", "\t") and type(skiprows) is int and skiprows >= 0
    is_file = is_path(fname) and Path(os.fsdecode(fname)).is_file()
    if is_default and is_usual and is_simple and is_file:
        table = _plain_table(os.fsdecode(fname), delimiter, skiprows)
        if table is not None:
            table = asarray(table, device=device or _core.default_device())
            table = table.squeeze() if ndmin == 0 and 1 in table.shape else table
            return table.T if unpack else table
    given = dtype, comments, delimiter, converters, skiprows, usecols, unpack, ndmin

    def parse(source: Any, codec: str) -> Any:
        arguments: Any = source, *given, codec, max_rows
        return numpy.loadtxt(*arguments, quotechar=quotechar)

    return _parsed(parse, fname, comments, skiprows, encoding, device)


def genfromtxt(
    fname: Any, *args: Any, encoding: str | None = None, like: ArrayLike = None, **options: Any
) -> Any:
    """A table from text that may have gaps. It takes NumPy's options, and gives no records."""
    given = dict(zip(["dtype", "comments", "delimiter", "skip_header"], args, strict=False))
    given |= options

    def parse(source: Any, codec: str) -> Any:
        options["encoding"] = codec
        return numpy.genfromtxt(source, *args, **options)

    comments, skipped = given.get("comments", "#"), given.get("skip_header", 0)
    return _parsed(parse, fname, comments, skipped, encoding, chosen_device(None, like))


def savetxt(
    fname: Any,
    X: ArrayLike,
    fmt: Any = "%.18e",
    delimiter: str = " ",
    newline: str = "\n",
    header: str = "",
    footer: str = "",
    comments: str = "# ",
    encoding: str | None = None,
) -> None:
    """Writes a vector or a matrix as text. If that fails, an old file is still there."""
    table = X if first_tensor(X) is None else asarray(X).__array__()
    with drafted(fname) as draft:
        numpy.savetxt(draft, table, fmt, delimiter, newline, header, footer, comments, encoding)
