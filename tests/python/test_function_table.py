"""Python's functions are as the rows of the function table say."""

import inspect

import pytest

import plait

ROWS = plait._core._function_table()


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
        with pytest.raises(TypeError, match=f"^{name}: (too many|missing a)"):
            function(*arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.requires_grad_("yes"), "requires_grad_: .* must be True or False, not str"),
        (lambda x: x.__array__(copy="no"), "__array__: `copy` must be True or False or None"),
        (lambda x: x.__dlpack__(stream=0.5), "__dlpack__: `stream` must be an integer"),
        (lambda x: plait.where(x), "where: missing a required argument: 'x1'"),
        (lambda x: plait.zeros(None), "zeros: `shape` cannot be None"),
        (lambda x: plait.stack([x], dim=0), "stack: got an unexpected keyword argument 'dim'"),
        (lambda x: plait.stack([x], 2**40), "stack: an argument is out of range"),
        (lambda x: plait.einsum("i", x, optimize=[("a", "b")]), "einsum: `optimize` must be"),
        (lambda x: plait.einsum("i", x, optimize=3.5), "einsum: `optimize` must be"),
        (lambda x: plait.einsum("i", x, seed="a"), "einsum: `seed` must be an integer"),
        (lambda x: plait.Generator("a"), "Generator: `seed` must be an integer"),
    ],
)
def test_a_call_that_fits_no_signature_says_why(call, message):
    with pytest.raises(TypeError, match=f"^{message}"):
        call(plait.ones(2, device="cpu"))


def test_an_argument_of_the_wrong_kind_is_named():
    with pytest.raises(TypeError, match="elu: `alpha` must be float, not 'one'"):
        plait.elu([1.0], "one")
    with pytest.raises(TypeError, match=r"sort: `axis` must be int \| None, not 0\.5"):
        plait.sort([1.0], 0.5)
    with pytest.raises(ValueError, match="approximate: 'erf' is not one of 'none' 'tanh'"):
        plait.gelu([1.0], approximate="erf")
