"""Tables whose rows are lines of Python, each run with NumPy and with plait.numpy."""

import re
import warnings

import numpy
import pytest
from beside_numpy import DTYPES, agree, drawn
from checks import is_imitated

import plait
import plait.numpy

NAN, INF = numpy.nan, numpy.inf
ARRAYS = {
    "v": drawn(7),
    "m": drawn((3, 4), seed=1),
    "cube": drawn((2, 3, 4), seed=2),
    "single": drawn((3, 4), "f"),
    "z": drawn(7, complex),
    "ints": drawn((3, 4), int),
    "small": drawn(12, "b", 3),
    "octets": drawn((3, 4), "B") * 27,
    "mask": drawn((3, 4), bool, 4),
    "picks": numpy.array([2, 0, -1, 2]),
    "point": numpy.array(1.5),
    "none": numpy.zeros((0, 3)),
    "odd": numpy.array([NAN, 1, -INF, 0, NAN, INF, 1, -2.5, NAN]),
    "odd_z": numpy.array([complex(a, b) for a in (2, NAN, 1, 2) for b in (NAN, 3, -1)]),
}
"""What a line may name. In a table for each dtype, `x` and `y` are of that dtype."""


def rows(table):
    return pytest.mark.parametrize("line", [line.strip() for line in table.strip().splitlines()])


def _function(line, arrays):
    """Of the module and the arrays that the line names. It gives the last statement's value."""
    names = [name for name in arrays if re.search(rf"(?<![.\w]){name}\b(?!=)", line)]
    *statements, last = line.split("; ")
    scope = {"numpy": numpy, "nan": NAN, "inf": INF}
    body = "; ".join([*statements, last if re.search(r" \S?= ", last) else f"return {last}"])
    exec(f"def text(np, {', '.join(names)}): {body}", scope)
    return scope["text"], [arrays[name] for name in names]


def _skip_unless_affordable(line):
    if plait.float64 not in plait.device_info(plait.default_device()).dtypes:
        pytest.skip("it lacks float64")
    if is_imitated() and sum(line.encode()) % 24:
        pytest.skip("each line takes long to compile")


def _is_refused_by_numpy(text, arguments):
    try:
        with warnings.catch_warnings(action="ignore"):
            text(numpy, *map(numpy.copy, arguments))
    except (ValueError, TypeError, IndexError, OverflowError):
        return True
    return False


def check(line, *, fails=False):
    """`fails` says whether NumPy raises, so that a slip in a line cannot pass for agreement."""
    _skip_unless_affordable(line)
    text, arguments = _function(line, ARRAYS)
    assert _is_refused_by_numpy(text, arguments) == fails
    agree(text, *arguments)


def check_each_dtype(line):
    _skip_unless_affordable(line)
    refusals = []
    for dtype in DTYPES[-4:-3] if is_imitated() else DTYPES:
        typed = {"x": drawn((3, 4), dtype, 5), "y": drawn((3, 4), dtype, 6)}
        text, arguments = _function(line, ARRAYS | typed)
        refusals.append(_is_refused_by_numpy(text, arguments))
        agree(text, *arguments, ulps=8)
    assert is_imitated() or not all(refusals)


def check_gradient(line):
    """By `v`, against NumPy's central differences."""
    _skip_unless_affordable(line)
    text, (v,) = _function(line, {"v": ARRAYS["v"]})

    def total(np, x):
        return np.sum(np.sin(text(np, x * 1)))

    steps = 1e-6 * numpy.eye(len(v))
    expected = [(total(numpy, v + step) - total(numpy, v - step)) / 2e-6 for step in steps]
    found = plait.grad(lambda x: total(plait.numpy, x))(plait.numpy.asarray(v))
    numpy.testing.assert_allclose(numpy.asarray(found), expected, atol=1e-6)


def check_laziness(line):
    """It reads nothing from the device."""
    _skip_unless_affordable(line)
    text, arguments = _function(line, ARRAYS)
    arguments = [plait.numpy.asarray(each) for each in arguments]
    before = plait.stats().host_transfers
    text(plait.numpy, *arguments)
    assert plait.stats().host_transfers == before
