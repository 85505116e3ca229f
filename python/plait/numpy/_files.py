"""NumPy's binary files. plait reads and writes those that it can, and NumPy itself the rest."""

from __future__ import annotations

import contextlib
import math
import os
from typing import IO, Any

import numpy
from numpy.lib import format as npy

from .. import _core
from ._arguments import ArrayLike, DTypeLike, checked_dtype, refuse
from ._array import ndarray
from ._conversion import asarray, first_tensor
from ._creation import chosen_device
from ._drafts import drafted, is_path
from ._memory import over_memory

__all__ = [
    "fromfile",
    "load",
    "save",
    "savez",
    "savez_compressed",
]

_ZIP_SIGNATURES = (b"PK\3\4", b"PK\5\6")


def _with_suffix(file: Any, suffix: str) -> Any:
    return os.fsdecode(file).removesuffix(suffix) + suffix if is_path(file) else file


def _saved(data: ArrayLike) -> Any:
    """An array of plait's, or of NumPy's for what need not visit a device."""
    if first_tensor(data) is not None:
        return asarray(data)
    host = numpy.asanyarray(data)
    if hasattr(host, "mask"):
        refuse("save", "masked arrays", "save the data and the mask")
    checked_dtype(host.dtype if host.dtype.isnative else host.dtype.newbyteorder("="))
    return host


def _is_plain(x: Any) -> bool:
    """Whether plait writes it as NumPy does."""
    return isinstance(x, ndarray) and not x.flags.fnc


def _on_host(x: Any) -> Any:
    if not isinstance(x, ndarray):
        return x
    return x.T.__array__().T if x.flags.fnc else x.__array__()


def save(file: Any, arr: ArrayLike, allow_pickle: bool = True) -> None:
    """Writes an array as npy. If that fails, an old file at the path is still there."""
    file, x = _with_suffix(file, ".npy"), _saved(arr)
    if is_path(file) and _is_plain(x):
        _core.save(file, x)
        return
    with drafted(file) as draft:
        numpy.save(draft, _on_host(x), allow_pickle=False)


def _save_archive(
    file: Any, unnamed: tuple[Any, ...], named: dict[str, Any], compress: bool
) -> None:
    numbered = {f"arr_{i}": x for i, x in enumerate(unnamed)}
    if clashes := numbered.keys() & named.keys():
        raise ValueError(f"savez: {min(clashes)} is also the name of an array given by position")
    file = _with_suffix(file, ".npz")
    arrays = {name: _saved(x) for name, x in (named | numbered).items()}
    # plait's writer sorts the names, and readers may rely on their order.
    is_in_order = arrays and list(arrays) == sorted(arrays)
    if is_path(file) and is_in_order and all(map(_is_plain, arrays.values())):
        _core.save(file, arrays, compress=compress)
        return
    write = numpy.savez_compressed if compress else numpy.savez
    with drafted(file) as draft:
        write(draft, allow_pickle=False, **{name: _on_host(x) for name, x in arrays.items()})


def savez(file: Any, *args: ArrayLike, allow_pickle: bool = True, **kwds: ArrayLike) -> None:
    """Writes arrays as npz, under their keywords or as arr_0, arr_1 and so on."""
    _save_archive(file, args, kwds, compress=False)


def savez_compressed(
    file: Any, *args: ArrayLike, allow_pickle: bool = True, **kwds: ArrayLike
) -> None:
    """As `savez`, with compression."""
    _save_archive(file, args, kwds, compress=True)


def _header(stream: IO[bytes], limit: int) -> tuple[int, str]:
    """Checks the npy header that comes next. Gives the bytes of the array, and its order."""
    read = (
        npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
    )
    shape, is_fortran, dtype = read(stream, max_header_size=limit)
    if dtype.hasobject:
        raise ValueError("load: the file holds pickled objects, which are never loaded")
    checked_dtype(dtype.newbyteorder("="))
    return math.prod(shape) * dtype.itemsize, "F" if is_fortran else "C"


class NpzFile(numpy.lib.npyio.NpzFile):
    """An open npz archive: a mapping from names to arrays, which are read when asked for."""

    max_header_size: int

    def __init__(self, file: Any, limit: int) -> None:
        with contextlib.ExitStack() as opened:
            stream = opened.enter_context(open(file, "rb")) if is_path(file) else file
            super().__init__(stream, own_fid=is_path(file), max_header_size=limit)
            self._reader = _core.TensorFile(file) if is_path(file) else None
            opened.pop_all()

    def __getitem__(self, key: str) -> Any:
        if key not in self or self.zip is None:
            raise KeyError(f"{key} is not a file in the archive, or that has been closed")
        member = key if key in self.zip.NameToInfo else f"{key}.npy"
        with self.zip.open(member) as stream:
            if stream.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX:
                return self.zip.read(member)
            stream.seek(0)
            _, order = _header(stream, self.max_header_size)
        if self._reader is None:
            return asarray(super().__getitem__(key), order=order)
        name = member.removesuffix(".npy") if self._reader.has_names else None
        return asarray(self._reader.load(name), order=order)

    def close(self) -> None:
        self._reader = None
        super().close()


def load(
    file: Any,
    mmap_mode: Any = None,
    allow_pickle: bool = False,
    fix_imports: bool = True,
    encoding: str = "ASCII",
    *,
    max_header_size: int = 10000,
) -> Any:
    """The array of an npy file, or a mapping of an npz file's. Nothing is ever unpickled."""
    path = None if hasattr(file, "read") else os.fsdecode(file)
    with contextlib.nullcontext(file) if path is None else open(path, "rb") as stream:
        start, signature = stream.tell(), stream.read(len(npy.MAGIC_PREFIX))
        stream.seek(start)
        if not signature:
            raise EOFError("load: no data is left in the file")
        if signature.startswith(_ZIP_SIGNATURES):
            return NpzFile(path or file, max_header_size)
        if signature != npy.MAGIC_PREFIX:
            raise ValueError(
                f"load: {path or 'the file'} is neither npy nor npz, and pickles are never "
                "loaded; for text use loadtxt, and for other formats plait.load"
            )
        size, order = _header(stream, max_header_size)
        if mmap_mode:
            return over_memory(numpy.load(file, mmap_mode, max_header_size=max_header_size))
        # plait's reader takes a file of one array only, and several may follow one another.
        if path and os.fstat(stream.fileno()).st_size <= stream.tell() + size:
            return asarray(_core.load(path), order=order)
        stream.seek(start)
        return asarray(npy.read_array(stream, max_header_size=max_header_size), order=order)


def fromfile(
    file: Any,
    dtype: DTypeLike = None,
    count: int = -1,
    sep: str = "",
    offset: int = 0,
    *,
    like: ArrayLike = None,
) -> ndarray:
    """A vector from a file of bare bytes, or of numbers that `sep` separates."""
    return asarray(
        numpy.fromfile(file, dtype, count, sep, offset), device=chosen_device(None, like)
    )
