import numpy as np
import pytest
from checks import assert_close, assert_same

import plait
from plait import nn

pytestmark = pytest.mark.usefixtures("device")


def test_padding_never_takes_the_gradient_of_a_maximum():
    line = plait.grad(lambda x: nn.max_pool1d(x, 3, 2, 1).sum())(plait.full((1, 1, 4), -np.inf))
    assert_same(line, [[[1, 1, 0, 0]]])
    pool = plait.grad(lambda x: nn.max_pool2d(x, (3, 5), (2, 1), (1, 2)).sum())
    assert_same(pool(plait.full((1, 3, 4), -np.inf)), [[[3, 1, 0, 0], [3, 1, 0, 0], [0, 0, 0, 0]]])


@pytest.mark.parametrize(
    ("factor", "options", "expected"),
    [
        (0.5, {"mode": "linear"}, [0.5, 2.5]),
        (1.25, {"mode": "linear"}, [0, 0.7, 1.5, 2.3, 3.1, 3.9]),
        (1.1, {"mode": "linear"}, [0, 1, 2, 3, 4]),
        (0.5, {"mode": "linear", "align_corners": True}, [0, 4]),
        (0.75, {}, [0, 1, 2]),
        (1.5, {}, [0, 0, 1, 2, 2, 3, 4]),
    ],
)
def test_a_scale_factor_sets_the_distance_between_samples(factor, options, expected):
    x = plait.arange(5.0).reshape(1, 1, 5)
    assert_close(nn.interpolate(x, scale_factor=factor, **options), [[expected]])
