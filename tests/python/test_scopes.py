"""Scopes around generators and coroutines."""

import asyncio
import functools
import inspect
import threading

import pytest

import plait

pytestmark = pytest.mark.usefixtures("device")


def records():
    return (plait.ones(1).requires_grad_() * 2).requires_grad


def casts():
    return (plait.ones((1, 1)) @ plait.ones((1, 1))).dtype == plait.bfloat16


@pytest.fixture(params=["no_grad", "autocast", "FloatScope"])
def scope(request):
    """A way to make one, and a way to tell whether one holds."""
    return {
        "no_grad": (plait.no_grad, lambda: not records()),
        "autocast": (plait.autocast, casts),
        "FloatScope": (
            lambda: plait.FloatScope("float16"),
            lambda: plait.default_float() == plait.float16,
        ),
    }[request.param]


def test_a_generator_is_covered_however_it_is_resumed(scope):
    make, holds = scope
    seen = []

    @make()
    def steps():
        try:
            seen.append((holds(), (yield 1), holds()))
            yield 2
        except KeyError:
            yield holds()
        finally:
            seen.append(holds())
        return "end"

    assert inspect.isgeneratorfunction(steps)
    first, second = steps(), steps()
    assert (next(first), next(second), holds()) == (1, 1, False)
    assert (first.send("sent"), first.throw(KeyError()), holds()) == (2, True, False)
    with pytest.raises(StopIteration, match="end"):
        next(first)
    second.close()
    assert (seen, holds()) == ([(True, "sent", True), True, True], False)


def test_a_generator_behind_another_decorator_is_covered(scope):
    make, holds = scope

    def steps():
        yield holds()

    assert list(make()(functools.wraps(steps)(lambda: steps()))()) == [True]


def test_a_coroutine_is_covered_and_other_tasks_are_not(scope):
    make, holds = scope

    async def task():
        before = holds()
        await asyncio.sleep(0)
        return before, holds()

    async def both():
        return await asyncio.gather(make()(task)(), task())

    assert inspect.iscoroutinefunction(make()(task))
    assert asyncio.run(both()) == [(True, True), (False, False)]


def test_an_async_generator_is_covered_to_its_end(scope):
    make, holds = scope
    ends, unfinished = [], []

    @make()
    async def steps():
        try:
            await asyncio.sleep(0)
            yield (yield holds())
        except KeyError:
            yield holds()
        finally:
            await asyncio.sleep(0)
            ends.append(holds())

    async def use():
        assert [(item, holds()) async for item in steps()] == [(True, False), (None, False)]
        items = steps()
        assert (await anext(items), await items.asend(5)) == (True, 5)
        assert await items.athrow(KeyError())
        await items.aclose()
        unfinished.append(steps())
        await anext(unfinished[0])

    asyncio.run(use())
    assert (ends, holds()) == ([True] * 3, False)


def test_blocks_within_a_decorated_generator_are_suspended_with_it(device):
    @plait.no_grad()
    def steps():
        with plait.autocast(), plait.DeviceScope("cpu"):
            for _ in range(2):
                yield casts(), plait.default_device()

    for inside in steps():
        assert inside == (True, "cpu")
        assert (casts(), plait.default_device()) == (False, device)


def suspended_in(scope):
    def steps():
        with scope:
            yield

    generator = steps()
    next(generator)
    return generator


def test_blocks_may_close_out_of_order(scope):
    make, holds = scope
    generator = suspended_in(make())
    with make():
        generator.close()
        assert holds()
    assert not holds()
    with make():
        generator = suspended_in(make())
    generator.close()
    assert not holds()


def test_a_block_may_close_within_grad():
    generator = suspended_in(plait.no_grad())

    def double(x):
        generator.close()
        return x * 2

    assert plait.grad(double)(1.0) == 2
    assert records()


def test_a_block_of_another_thread_leaves_this_one_alone():
    generators = []
    thread = threading.Thread(target=lambda: generators.append(suspended_in(plait.no_grad())))
    thread.start()
    thread.join()
    with plait.no_grad():
        generators[0].close()
        assert not records()
    assert records()


def test_a_decorated_function_may_recur_and_raise(scope):
    make, holds = scope

    @make()
    def descend(depth):
        assert holds()
        return descend(depth - 1) if depth else 1 / 0

    with pytest.raises(ZeroDivisionError):
        descend(2)
    assert not holds()
