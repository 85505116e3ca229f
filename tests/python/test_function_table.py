"""Python's functions are as the rows of the function table say."""

import inspect

import pytest

import plait

ROWS = [row for rows in plait._core._function_table().values() for row in rows]


def parameters_of(function):
    return list(inspect.signature(function).parameters.values())


@pytest.mark.parametrize(("signature", "doc", "is_method"), ROWS, ids=[row[0] for row in ROWS])
def test_a_row_gives_the_signature_and_the_docstring(signature, doc, is_method):
    name = signature.partition("(")[0]
    function = getattr(plait, name)
    assert f"{name}{inspect.signature(function)}" == signature
    assert function.__doc__.endswith(doc)
    if is_method:
        assert parameters_of(getattr(plait.Tensor, name))[1:] == parameters_of(function)[1:]

    parameters = parameters_of(function)
    x = plait.ones((1, 1), "int32", device="cpu")
    too_many = [x] * (1 + sum(each.kind != each.KEYWORD_ONLY for each in parameters))
    too_few = [x] * (sum(each.default is each.empty for each in parameters) - 1)
    for arguments in (too_many, too_few):
        with pytest.raises(TypeError, match="incompatible function arguments"):
            function(*arguments)


def test_an_argument_of_the_wrong_kind_is_named():
    with pytest.raises(TypeError, match="elu: `alpha` must be float, not 'one'"):
        plait.elu([1.0], "one")
    with pytest.raises(TypeError, match=r"sort: `axis` must be int \| None, not 0\.5"):
        plait.sort([1.0], 0.5)
    with pytest.raises(ValueError, match="approximate: 'erf' is not one of 'none' 'tanh'"):
        plait.gelu([1.0], approximate="erf")
