"""Runs the manual's Python samples, a page at a time, and checks its links and its reference."""

import contextlib
import io
import re
import runpy
from pathlib import Path
from types import ModuleType

import pytest

import plait

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def samples(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text())


def given():
    """What the samples take as given."""
    nn = plait.nn
    plait.save("x.npy", plait.eye(4))
    plait.save("model.safetensors", {"fc.weight": plait.eye(4)})
    index = '{"weight_map": {"fc.weight": "model.safetensors"}}'
    Path("model.safetensors.index.json").write_text(index)
    Path("survey.csv").write_text("name,height,weight\nAda,1.7,60\n")
    model = nn.Linear(64, 10)
    images, labels = plait.ones((8, 64)), plait.arange(8)
    return {
        **dict.fromkeys(["a", "b", "c", "w", "kernel", "block"], plait.eye(4)),
        **dict.fromkeys("pv", plait.ones((2, 4, 4))),
        "plait": plait,
        "nn": nn,
        "model": model,
        "optimizer": nn.SGD(model.parameters()),
        "images": images,
        "labels": labels,
        "batches": [(images, labels)],
        "equation": "ij,ji",
        "tensors": [plait.eye(4)] * 2,
    }


@pytest.mark.parametrize("page", [*filter(samples, PAGES)], ids=lambda page: page.stem)
def test_samples_run_and_print_what_they_say(page, tmp_path, monkeypatch):
    if reason := plait.unavailable_backends().get(page.stem):
        pytest.skip(reason)
    monkeypatch.chdir(tmp_path)
    names = given()
    for sample in samples(page):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(sample, names)
        if said := re.findall(r"(?m)^print\(.*\)  # (.*)", sample):
            assert printed.getvalue().splitlines() == said


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("name", ["", "linalg", "fft", "random", "nn", "distributed", "webgpu"])
def test_the_reference_has_every_public_name(name):
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference.md").read_text()))
    listed |= set(re.findall(r"(?m)^\| `\.?(\w+)\(", (ROOT / "docs/functions.md").read_text()))
    members = vars(getattr(plait, name, plait))
    public = {
        key
        for key, value in members.items()
        if not key.startswith("_")
        and not isinstance(value, ModuleType)
        and getattr(value, "__module__", "plait").startswith("plait")
    }
    assert public - listed == set()


def test_the_list_of_functions_is_that_of_the_table():
    script = runpy.run_path(str(ROOT / "scripts/write_function_list.py"))
    assert script["PAGE"].read_text() == script["page"](), "run scripts/write_function_list.py"
