"""The manual's examples run, its links lead somewhere, and its API page matches the source.

`python tests/test_docs.py PAGE` runs one page's examples, with their files in the current folder.
"""

import contextlib
import doctest
import importlib.util
import inspect
import itertools
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
from needs import require
from PIL import Image

import centroidal

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
#: These pages get a process of their own, as they load other runtimes or leave a Dask client open.
APART = {"gpu.md": ["torch", "triton"], "migrating.md": [], "scale.md": ["distributed"]}
OUTPUT_FLAGS = ("--out", "--model", "--report")


def examples(page):
    """Each Python block, and each line that runs the command, in order."""
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            yield block
        else:
            yield from re.findall(r"^centroidal .*", block.replace("\\\n", " "), re.MULTILINE)


def write_stand_ins(text):
    """Write small versions of the files that the examples read. Returns the variables that they assume."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1200, 4)) + 8 * rng.integers(3, size=(1200, 1))
    customers = pl.DataFrame(
        {"age": 30 + rows[:150, 0], "income": 1000 * (20 + rows[:150, 1]), "churn": rows[:150, 2] > 4}
    )
    penguins, vectors = pl.read_csv(ROOT / "examples" / "penguins.csv"), pl.DataFrame(rows)
    pixels = rng.integers(256, size=(24, 32, 3), dtype=np.uint8)
    writers = {
        "customers.xlsx": customers.write_excel,
        "customers.csv": customers.write_csv,
        "next-month.csv": customers.write_csv,
        "penguins.csv": penguins.write_csv,
        "photo.jpg": Image.fromarray(pixels).save,
        "vectors.npy": lambda path: np.save(path, rows),
        "vectors.parquet": vectors.write_parquet,
        "more/*.parquet": vectors.write_parquet,
        "data/*.parquet": vectors.write_parquet,
        "--init model.checkpoint.npz": lambda _: (
            centroidal.KMeans(3, random_state=0).fit(rows).save("model.checkpoint.npz")
        ),
    }
    for name, write in writers.items():
        if name in text:
            Path(name).parent.mkdir(exist_ok=True)
            write(name.replace("*", "part"))
    names = {"X": rows[:300], "pixels": pixels, "KMeans": centroidal.KMeans}
    if "dask_array_or_frame" in text:
        import dask.array

        names["dask_array_or_frame"] = names["other"] = dask.array.from_array(rows, chunks=(600, 4))
    return names


def run_command(line):
    words = shlex.split(line, comments=True)
    with mock.patch.object(sys, "argv", words), pytest.raises(SystemExit) as ending:
        runpy.run_module("centroidal")
    assert ending.value.code == 0, line
    outputs = [Path(name) for flag, name in itertools.pairwise(words) if flag in OUTPUT_FLAGS]
    assert all(output.stat().st_size for output in outputs), line


def run_page(page):
    """Returns the number of examples that ran. Any scheduler's address becomes that of a local cluster."""
    found = [example.replace('"/data/', '"data/') for example in examples(page)]
    if not importlib.util.find_spec("faiss"):
        found = [example for example in found if "import faiss" not in example]
    with contextlib.ExitStack() as stack:
        if any("tcp://" in example for example in found):
            from distributed import LocalCluster

            options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
            cluster = stack.enter_context(LocalCluster(n_workers=1, processes=False, **options))
            found = [re.sub(r"tcp://[\w.:-]+", cluster.scheduler_address, example) for example in found]
        names = write_stand_ins("\n".join(found))
        for example in found:
            if example.startswith("centroidal "):
                run_command(example)
            else:
                exec(compile(example, f"an example in {page.name}", "exec"), names)
        if "client" in names:
            names["client"].close()
    return len(found)


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name not in APART:
        assert run_page(page) > 0
        return
    require(*APART[page.name])
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    ran = subprocess.run([sys.executable, __file__, page], env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    """The file and the heading, if any, of each relative link and picture."""
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        file, _, heading = target.partition("#")
        yield (page.parent / file).resolve() if file else page, heading


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, heading in links(page):
        assert file.exists()
        assert not heading or heading in anchors(file)


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


def api_section(name):
    sections = re.split(r"^## (\w+)\n", (ROOT / "docs" / "api.md").read_text("utf-8"), flags=re.MULTILINE)
    assert name in sections, f"docs/api.md has no section on {name}"
    return sections[sections.index(name) + 1]


def parameters(function):
    return {name: (each.kind, each.default) for name, each in inspect.signature(function).parameters.items()}


@pytest.mark.parametrize("name", centroidal.__all__)
def test_the_api_page_has_each_parameter_and_its_default(name):
    section, real, written = api_section(name), getattr(centroidal, name), {}
    exec(f"def {BLOCK.search(section)[2].strip()}: ...", written)
    documented = parameters(written[name])
    assert {key: documented.get(key) for key in parameters(real)} == parameters(real)
    if "options" in documented:  # only the docstring names these
        assert set(re.findall(r"`(\w+)`", real.__doc__)) <= set(re.findall(r"`(\w+)`", section))


@pytest.mark.parametrize(
    "name", [name for name in centroidal.__all__ if hasattr(getattr(centroidal, name), "fit")]
)
def test_the_api_page_explains_each_parameter_and_attribute_of_an_estimator(name):
    model = getattr(centroidal, name)(2, random_state=0).fit(pl.DataFrame(np.eye(4)))
    explained = re.findall(r"`(\w+)`", BLOCK.sub("", api_section("KMeans") + api_section(name)))
    assert {key for key in vars(model) if not key.startswith("_")} <= set(explained)


@pytest.mark.parametrize("name", centroidal.__all__)
def test_a_public_name_documents_its_parameters_and_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(centroidal, name)
    text = inspect.getdoc(public)
    named = [key for key, (kind, _) in parameters(public).items() if kind != inspect.Parameter.VAR_KEYWORD]
    assert [key for key in named if not re.search(rf"(?m)^[\w, ]*\b{key}\b[\w, ]* :", text)] == []
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, name, None, 0))
    assert (results.failed, results.attempted > 0) == (0, True)


if __name__ == "__main__":
    assert run_page(Path(sys.argv[1])) > 0
