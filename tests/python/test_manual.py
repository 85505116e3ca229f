"""Runs the manual's Python samples, a page at a time, and builds it, which checks its links."""

import contextlib
import html
import importlib
import io
import json
import re
import subprocess
import sys
from pathlib import Path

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


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "search/search_index.json").read_text())["docs"]


def found(site, page):
    """The text of each name's entry, as the search has it."""
    return {
        name: html.unescape(re.sub("<[^>]*>", "", entry["text"]))
        for entry in site
        if entry["location"].startswith(page)
        for name in re.sub("<[^>]*>", "", entry["title"]).split(", ")
    }


@pytest.mark.parametrize("name", ["", ".linalg", ".fft", ".random", ".nn", ".distributed"])
def test_the_site_builds_and_its_search_finds_every_public_name(site, name):
    entries = found(site, f"python/plait{name}.html")
    for key, value in vars(importlib.import_module(f"plait{name}")).items():
        if callable(value) and key[0] != "_" and value.__module__.startswith("plait"):
            assert entries[key]


def test_an_entry_has_a_signature_a_meaning_and_an_example(site):
    entry = found(site, "python/plait.html")["maximum"]
    assert "maximum(x1" in entry
    assert "The greater of each pair" in entry
    assert "[4.  0.5 2. ]" in entry

    entries = found(site, "cpp/quantized.html")
    assert "Quantized quantize(const Tensor& x" in entries["quantize"]
    assert "Rounds real floats" in entries["quantize"]
    assert "parts_" not in entries["Quantized"]
