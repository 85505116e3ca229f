"""Which child of `fork` this process is. It is kept from the first import of plait.numpy on."""

import os

_count = 0

lineage: list[int] = []
"""The number of each fork that led here, since the shared generator last took them in."""


def forget() -> None:
    global _count
    _count = 0
    lineage.clear()


def _note() -> None:
    global _count
    _count += 1


os.register_at_fork(before=_note, after_in_child=lambda: lineage.append(_count))
