"""Random programs of views, writes, broadcasts and reductions, beside NumPy."""

import operator

import numpy as np
from checks import assert_same
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import plait

SHAPES = arrays.array_shapes(min_dims=1, max_dims=3, min_side=0, max_side=5)


class Program:
    """Each variable is a tensor and an array. int32 wraps alike in both, so results are exact."""

    def __init__(self, draw):
        self.draw = draw
        self.pairs = []
        self.keep(*self.fresh(draw(SHAPES)))

    def fresh(self, shape):
        first = self.draw(st.integers(0, 9))
        array = (np.arange(np.prod(shape), dtype=np.int32) * 7 % 11 - first).reshape(shape)
        return plait.asarray(array), np.array(array)

    def keep(self, tensor, array):
        if isinstance(array, np.generic):
            tensor = plait.asarray(tensor, copy=True)  # Both scalars become arrays.
        # plait's results are row-major, and NumPy's follow their operands.
        is_view = isinstance(array, np.ndarray) and (
            not array.flags.writeable
            or any(np.may_share_memory(array, other) for _, other in self.pairs)
        )
        self.pairs.append((tensor, array if is_view else np.array(array, order="C")))

    def pick(self):
        return self.pairs[-1 - self.draw(st.integers(0, len(self.pairs) - 1))]

    def fitting(self, shape):
        def fits(array):
            return array.ndim <= len(shape) and all(
                own in (1, wanted)
                for own, wanted in zip(array.shape[::-1], shape[::-1], strict=False)
            )

        candidates = [pair for pair in self.pairs if fits(pair[1])]
        return self.draw(st.sampled_from([*candidates, self.fresh(shape[1:])]))

    def subscript(self, array):
        choices = [arrays.basic_indices(array.shape, allow_newaxis=True)]
        if array.ndim > 0 and array.size > 0:
            choices.append(arrays.arrays(bool, array.shape[:1]))
            choices.append(arrays.integer_array_indices(array.shape, result_shape=st.just((2,))))
        return self.draw(st.one_of(choices))

    def index(self):
        tensor, array = self.pick()
        key = self.subscript(array)
        self.keep(tensor[key], array[key])

    def rearrange(self):
        tensor, array = self.pick()
        order = tuple(self.draw(st.permutations(range(array.ndim))))
        views = [
            lambda xp, x: xp.permute_dims(x, order),
            lambda xp, x: xp.reshape(x, array.shape[::-1]),
            lambda xp, x: xp.reshape(x, (-1,)),
            lambda xp, x: xp.broadcast_to(x, (2, *array.shape)),
        ]
        view = self.draw(st.sampled_from(views))
        self.keep(view(plait, tensor), view(np, array))

    def combine(self):
        tensor, array = self.pick()
        other = self.fitting(array.shape)
        op = self.draw(st.sampled_from([operator.add, operator.sub, operator.mul]))
        self.keep(op(tensor, other[0]), op(array, other[1]))

    def reduce(self):
        tensor, array = self.pick()
        options = {
            "axis": self.draw(arrays.valid_tuple_axes(array.ndim)),
            "keepdims": self.draw(st.booleans()),
        }
        self.keep(tensor.sum(dtype="int32", **options), array.sum(dtype="int32", **options))

    def write(self):
        tensor, array = self.pick()
        if not array.flags.writeable:
            return
        key = self.subscript(array)
        value = self.fitting(array[key].shape)
        if self.draw(st.booleans()):
            tensor[key] = value[0]
            array[key] = value[1].copy()
        else:
            tensor[key] -= value[0]
            array[key] -= value[1].copy()

    def read(self):
        assert_same(*self.pick())


STEPS = ["index", "index", "rearrange", "combine", "reduce", "write", "write", "read"]


def test_random_programs_give_numpys_results(device):
    @settings(max_examples=300 if device == "cpu" else 40)
    @given(st.data())
    def check(data):
        program = Program(data.draw)
        for step in data.draw(st.lists(st.sampled_from(STEPS), min_size=8, max_size=20)):
            getattr(program, step)()
        for pair in program.pairs:
            assert_same(*pair)

    with np.errstate(over="ignore"):
        check()
