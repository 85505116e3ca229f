"""Files that NumPy writes are saved atomically, as those of `plait.save` are."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def is_path(file: Any) -> bool:
    return isinstance(file, str | bytes | os.PathLike) and not hasattr(file, "write")


@contextlib.contextmanager
def drafted(file: Any) -> Iterator[Any]:
    """Gives a path to write to, which replaces `file` if the block succeeds.

    An open file, a pipe or a device is given as it is.
    """
    if not is_path(file):
        yield file
        return
    path = Path(os.fsdecode(file))
    # These may be links to a file that the shell has opened, and goes on writing to.
    is_descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    if is_descriptor or (path.exists() and not path.is_file()):
        yield str(path)
        return
    target = Path(os.path.realpath(path))
    if path.exists():
        # The rename would replace even a file that may not be written to.
        os.close(os.open(path, os.O_WRONLY))
    try:
        folder = tempfile.TemporaryDirectory(prefix=".plait-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    with folder:
        # It has the same name, since NumPy compresses by the extension and gzip records the rest.
        draft = Path(folder.name, path.name)
        yield str(draft)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
