"""A dtype equals whatever names it."""

import numpy as np
import pytest

import plait

NAMES = [*plait.__array_namespace_info__().dtypes(device="cpu"), "float16"]


@pytest.mark.parametrize("name", NAMES)
def test_a_dtype_equals_its_own_spellings_alone(name):
    for spelling in [name, np.dtype(name), np.dtype(name).type, getattr(plait, name)]:
        dtype = plait.zeros(1, dtype=spelling, device="cpu").dtype
        assert (dtype == spelling, spelling == dtype) == (True, True)
        assert (dtype != spelling, spelling != dtype) == (False, False)
        assert [other for other in NAMES if getattr(plait, other) in (spelling,)] == [name]
        assert (plait.bfloat16 == spelling, spelling == plait.bfloat16) == (False, False)


@pytest.mark.parametrize("spelling", [bool, int, float, complex, "f8", "double", np.longlong])
def test_other_spellings_mean_what_they_do_to_numpy(spelling):
    assert [name for name in NAMES if getattr(plait, name) == spelling] == [np.dtype(spelling).name]


@pytest.mark.parametrize("other", [None, 12, "no dtype", str, np.floating, np.dtype("U1"), []])
def test_what_names_no_dtype_is_unequal(other):
    assert plait.float64 != other


def test_a_dtype_finds_its_name_among_keys():
    assert {"float32": 4}[plait.float32] == {plait.float32: 4}["float32"] == 4
