import re
import shutil
import subprocess

import numpy as np
import pytest

import plait

pytestmark = pytest.mark.skipif(not plait.fusion_enabled(), reason="it is about fusion")


def stored(*shape):
    return plait.asarray(np.ones(shape, np.float32), device="cpu")


X, W, INDICES = stored(40, 40), stored(40, 40), plait.asarray([3, 1], device="cpu")


def layers(count=12):
    x = X
    for i in range(count):
        with plait.label(f"layer.{i}"):
            x = plait.softmax(x @ W)
    return x


def write():
    y = X + 1
    plait.eval(y)
    z = plait.exp(y)
    y[0] = 2
    return z


def chain():
    y = X
    for _ in range(200):
        y = plait.sin(y)
    return y


def stencil():
    y = plait.exp(X)
    return y[1:] + y[:-1]


@pytest.mark.parametrize(
    ("formula", "kernel", "reason"),
    [
        (lambda: plait.exp(X), "exp", "its result is needed"),
        (lambda: plait.tanh(X @ W) @ W, "matmul, tanh", "a product reads it"),
        (lambda: (X @ W).sum(-1), "matmul", "a reduction follows"),
        (lambda: (X @ W) * (W @ X), "matmul", "also needs a later result"),
        (lambda: X.sum(0) + stored(40, 3).min(1), "min", "does not fit its reader's"),
        (lambda: plait.exp(X[0]) * X, "exp", "it is broadcast"),
        (lambda: plait.sort(-X), "negative", "a sort"),
        (lambda: -plait.sort(X), "sort", "only programs and contractions"),
        (lambda: plait.exp(X)[INDICES], "exp", "an index tensor picks"),
        (stencil, "exp", "several views"),
        (write, "exp", "a write is about to"),
        (write, "copy", "written in place"),
        (chain, "sin", "a long chain"),
    ],
)
def test_it_says_why_a_kernel_ends(formula, kernel, reason):
    explanation = plait.explain(formula)
    assert re.search(
        rf"(?m)^  {kernel} at test_explain.py:\d+; ends because .*{reason}", explanation
    )


def test_the_summary_folds_repeats_and_the_listing_has_them_all():
    summary, listing = plait.explain(layers), plait.explain(layers, "listing")
    assert summary.startswith("24 kernels of ")
    assert "kernel 1, and 11 more like it: contraction of float32" in summary
    assert "layer.*" in summary
    assert len(summary.splitlines()) <= 9
    assert re.findall(r"(?m)^kernel (\d+):", listing) == [str(i + 1) for i in range(24)]
    assert listing.count("= exp float32") == 12


def test_the_summary_keeps_the_costliest_kinds():
    sizes = [stored(i + 1) for i in range(60)]
    lines = plait.explain(lambda: [plait.eval(-x) for x in sizes]).splitlines()
    assert len(lines) == 42
    assert lines[1].startswith("kernel 41: program over (41,)")
    assert lines[-1].startswith("and 40 more of 40 cheaper kinds")


def test_a_tensor_is_explained_without_running_and_with_the_bytes_of_a_run():
    def formula():
        return plait.relu((stored(100, 300) * 2) @ stored(300, 200))

    y = formula()
    plait.reset_stats()
    planned = plait.explain(y)
    assert plait.stats().kernels_launched == 0
    assert "reads 360000 bytes, writes 80000 bytes, 12000000 operations" in planned
    assert planned.splitlines()[0] == plait.explain(formula).splitlines()[0]


def test_the_picture_has_an_arrow_for_each_result_that_is_read():
    def work():
        a = plait.exp(X)
        plait.eval(a)
        b, c = a @ W, plait.sort(a)
        plait.eval(b, c)
        return b + c

    arrows = re.findall(r"k(\d) -> k(\d)", plait.explain(work, "graphviz"))
    assert arrows == [("1", "2"), ("1", "3"), ("2", "4"), ("3", "4")]
    assert "k2 -> k1 [style=dashed" in plait.explain(layers, "graphviz")


@pytest.mark.skipif(shutil.which("dot") is None, reason="Graphviz is not installed")
def test_graphviz_draws_it_whatever_labels_hold():
    with plait.label('say "\\n" &lt; \n'):
        picture = plait.explain(layers, "graphviz")
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=picture, capture_output=True, text=True, check=True
    )
    assert drawn.stderr == ""
    assert "say &quot;\\n&quot; &amp;lt;" in drawn.stdout


def test_misuse_is_explained():
    with pytest.raises(ValueError, match=r"^explain: the form must be one of"):
        plait.explain(X, "svg")
    with pytest.raises(TypeError, match="expected a tensor"):
        plait.explain("x")
