import contextlib
import math
import sys
import threading

import numpy as np
import pytest

import plait
from plait import nn


def next_line():
    return sys._getframe(1).f_lineno + 1


def raised_at(caught):
    return [entry.lineno + 1 for entry in caught.traceback if str(entry.path) == __file__][-1]


def anomaly(pattern):
    return pytest.raises(FloatingPointError, match=pattern)


@pytest.fixture
def cpu():
    with plait.DeviceScope("cpu"):
        yield


def test_the_statement_that_keeps_one_raises_and_names_it(device):
    x, y = plait.asarray([[1.0, 2], [-3, -4]]), None
    with anomaly(r"^log: made NaN in 2 of 4 .* at \(1, 0\): log\(-3\) = nan") as caught:  # noqa: SIM117
        with plait.detect_anomaly():
            line = next_line()
            y = plait.log(x) * 2 + 1
            pytest.fail("it went on")
    assert y is None
    assert (caught.value.place.file, caught.value.place.line) == (__file__, line)
    assert raised_at(caught) == line
    assert "y = plait.log(x) * 2 + 1" in str(caught.value)
    assert sys.gettrace() is None or "cov" in repr(sys.gettrace()).lower()


def test_a_gradient_is_blamed_on_its_forward_line(device):
    w = plait.asarray([4.0, 0], requires_grad=True)
    with anomaly("^backward: divide, in the derivative of sqrt, made an infinity") as caught:  # noqa: SIM117
        with plait.detect_anomaly():
            line = next_line()
            size = plait.sqrt(w * 2)
            (size + 1).sum().backward()
    assert (caught.value.place.line, caught.value.place.is_backward) == (line, True)
    assert raised_at(caught) == line + 1


def written(x):
    y = plait.zeros(5)
    y[1:4] = plait.log(x)


def updated(x):
    x /= 0


def scalars(x):
    return x[1] / (x[0] + 1)


def stepped(x):
    w = nn.Parameter(x)
    (w * 0).sum().backward()
    nn.Adam([w], eps=0).step()


HALF = np.full((4, 4), 200, np.float16)


@pytest.mark.parametrize(
    ("work", "pattern"),
    [
        (lambda x: plait.exp(x * 100), r"^exp: made an infinity .* exp\(200\) = inf"),
        (lambda x: plait.exp(x * 100) * 0, "^exp: made an infinity"),
        (lambda x: (x * 1e5).astype("float16"), "^cast: made an infinity"),
        (lambda x: plait.asarray(HALF) @ plait.asarray(HALF), "^matmul: made an infinity"),
        (lambda x: plait.full(4, 1e38).sum(), "^sum: made an infinity"),
        (lambda x: plait.cumulative_prod(plait.full(4, 1e20)), "^cumulative_prod: made an inf"),
        (lambda x: plait.softmax(x + -math.inf), r"subtract\(-inf, -inf\) = nan"),
        (lambda x: plait.concat([x, plait.sqrt(x)])[::-1], "^sqrt: made NaN"),
        (lambda x: plait.sort(plait.sqrt(x))[plait.asarray([2])], "^sqrt: made NaN"),
        (lambda x: plait.sqrt(x).argmax(), "^sqrt: made NaN"),
        (lambda x: plait.sqrt(x).sum().item(), "^sqrt: made NaN"),
        (lambda x: plait.sqrt(x)[0], "^sqrt: made NaN"),
        (lambda x: np.asarray(plait.sqrt(x)), "^sqrt: made NaN"),
        (lambda x: plait.where(x > 0, 0, plait.sqrt(x)), "^sqrt: made NaN"),
        (lambda x: plait.fft.fft(plait.full(4, 1e38) + 0 * x[0]), "made an infinity"),
        (lambda x: x / 0j, "made"),
        (lambda x: plait.asarray([1, math.nan]) * 2, "^multiply: was given NaN"),
        (lambda x: plait.grad(lambda t: plait.sqrt(t + 1).sum())(x), "derivative of sqrt"),
        (written, "^log: made NaN"),
        (updated, "^divide: made"),
        (scalars, r"divide\(2, 0\) = inf"),
        (stepped, r"divide\(0, 0\) = nan"),
    ],
)
def test_it_is_found(cpu, work, pattern):
    x = plait.asarray([-1.0, 2, 3])
    with anomaly(pattern), plait.detect_anomaly():
        work(x)


def masked_attention(x):
    scores = x[:, None] * x + plait.triu(plait.full((3, 3), -math.inf), k=1)
    weights = plait.softmax(scores)
    logs = plait.log_softmax(scores)
    return weights @ x + logs[:, 0]


def several_lines(x):
    return plait.where(
        x > 0,
        plait.log(x),
        plait.sqrt(-x),
    )


def attention(x):
    q = (x[:, None] * plait.arange(4))[None, None]
    return nn.attention(q, q, q, mask=plait.asarray([[True, False, True], [False] * 3, [True] * 3]))


@pytest.mark.parametrize(
    "work",
    [
        masked_attention,
        several_lines,
        attention,
        lambda x: plait.where(x > 0, plait.log(plait.relu(x)), -math.inf)[1:],
        lambda x: plait.sqrt(plait.where(x > 0, x, 0)),
        lambda x: plait.sigmoid(x * 1000) + plait.softplus(x * 1000) + plait.elu(x * 1000),
        lambda x: plait.logsumexp(plait.where(x > 0, x * 1000, -math.inf)),
        lambda x: plait.nanmean(plait.where(x > 0, x, math.nan)),
        lambda x: nn.cross_entropy(plait.where(x > 0, x, -math.inf)[None], plait.asarray([1])),
        lambda x: plait.linalg.vector_norm(x * 1e30) + plait.linalg.vector_norm(x * 0),
        lambda x: plait.checkpoint(several_lines, x),
    ],
)
def test_harmless_ones_pass_and_change_no_result(cpu, work):
    results = []
    for scope in (contextlib.nullcontext(), plait.detect_anomaly()):
        x = plait.asarray([-1.0, 2, 3], requires_grad=True)
        with scope:
            y = work(x)
            y.sum().backward()
        results.append(np.append(y.detach(), x.grad))
    np.testing.assert_allclose(*results, rtol=1e-5, atol=1e-6)


def test_what_is_exempt_or_earlier_counts_as_given(cpu):
    x = plait.asarray([0.0, 1])
    pending = plait.log(x)
    with plait.detect_anomaly():
        with plait.detect_anomaly(False):
            exempt = plait.log(x)
        total = pending + exempt
        with anomaly(r"multiply\(-inf, 0\) = nan"):
            total = total * 0
        assert total.tolist() == [-math.inf, 0]


def test_infinities_may_be_allowed(cpu):
    @plait.detect_anomaly(infinities=False)
    def entropy(p):
        logs = plait.log(p)
        return -(p * logs).sum()

    with anomaly("^multiply: made NaN"):
        entropy(plait.asarray([0.0, 1]))


def test_it_names_the_module(cpu):
    model = nn.Sequential(nn.Linear(2, 2), nn.Sequential(nn.LayerNorm(1, eps=0)))
    with anomaly(r"in Sequential\.0\n"), plait.detect_anomaly():
        model[1](plait.ones((2, 1)))


def test_other_threads_and_later_work_are_left_alone(cpu):
    x, results = plait.asarray([-1.0]), []
    thread = threading.Thread(target=lambda: results.append(plait.log(x).item()))
    with plait.detect_anomaly():
        thread.start()
        thread.join()
    assert math.isnan(results[0])
    assert math.isnan(plait.log(x).item())


def test_a_debugger_keeps_its_trace_function(cpu):
    lines = []

    def follow(frame, event, _):
        if frame.f_code is work.__code__:
            lines.append(event)
        return follow

    def work(x):
        y = plait.where(x > 0, plait.log(x), 0)
        return plait.log(y)

    x, before = plait.asarray([-1.0]), sys.gettrace()
    sys.settrace(follow)
    try:
        with anomaly("^log: made an infinity"), plait.detect_anomaly():
            work(x)
        assert sys.gettrace() is follow
    finally:
        sys.settrace(before)
    assert lines == ["call", "line", "line", "exception", "return"]


def test_another_error_in_the_statement_is_left_as_it_is(cpu):
    x = plait.asarray([-1.0, 1])
    with pytest.raises(ValueError, match=r"^add"), plait.detect_anomaly():
        plait.log(x) + plait.ones(3)
    assert not plait._core._is_watched()
