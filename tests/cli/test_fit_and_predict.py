import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from needs import require
from sklearn.metrics import adjusted_rand_score

from centroidal.cli.main import main

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds p.csv, the penguins."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(PENGUINS, "p.csv")

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["centroidal", *line.split(), *more])
        with pytest.raises(SystemExit) as ending:
            main()
        return Ran(ending.value.code, *capsys.readouterr())

    return run


def read(path):
    return pl.read_csv(path, null_values="NA")


def test_fit_writes_every_row_and_finds_the_species(run):
    result = run("fit p.csv -k 3 --describe species,island,sex --out out.csv --json").json
    assert (result["k"], result["rows"], sum(result["sizes"])) == (3, 344, 342)
    assert result["columns_used"] == MEASUREMENTS
    assert read("out.csv").drop("cluster", "distance").equals(read("p.csv"))
    kept = read("out.csv").drop_nulls("cluster")
    assert adjusted_rand_score(kept["species"], kept["cluster"]) > 0.75
    assert result["inertia"] == pytest.approx((kept["distance"] ** 2).sum())
    assert result["mean_distance"] == pytest.approx(kept["distance"].mean())
    means = kept.group_by("cluster").agg(pl.mean(*MEASUREMENTS)).sort("cluster").select(MEASUREMENTS)
    np.testing.assert_allclose(result["centres"], means.to_numpy())


def test_the_summary_explains_columns_k_and_clusters(run):
    ran = run("fit p.csv --describe species,island --report r.html")
    assert ran.code == 0
    for words in (
        "342 of 344 rows",
        "set aside",
        "influence",
        "Why k =",
        "Biscoe",
        "inertia",
        "mean distance",
    ):
        assert words in ran.out
    assert "Biscoe" in Path("r.html").read_text()


def test_the_seed_is_fixed_unless_given(run):
    line = "fit p.csv -k 12 --effort plain --json"
    assert run(line).json == run(line).json
    assert run(line).json["centres"] != run(line, "--seed", "5").json["centres"]


@pytest.mark.parametrize(
    "flags",
    [
        *("", "--method minibatch", "--method bisecting", "--method medians", "--metric cosine"),
        *(
            "--init random --n-init 2",
            "--columns island,body_mass_g --log body_mass_g",
            "--weight year --no-scale",
        ),
    ],
)
def test_predict_repeats_the_fit_whatever_the_column_order(run, flags):
    assert run(f"fit p.csv -k 5 --model m --out fit.csv {flags}").code == 0
    table = read("p.csv")
    table.select(table.columns[::-1]).rename(str.upper).write_csv("new.csv")
    assert run("predict m new.csv --out new-out.csv --json").json["warnings"] == []
    assert read("new-out.csv")["cluster"].equals(read("fit.csv")["cluster"])


def test_size_limits_hold(run):
    sizes = run("fit p.csv -k 3 --size-min 110 --size-max 116 --json").json["sizes"]
    assert 110 <= min(sizes) <= max(sizes) <= 116


def test_a_model_is_a_start_even_when_columns_move_and_scales_change(run):
    first = run("fit p.csv -k 3 --ignore species,island,sex --model m.npz --json").json
    read("p.csv").select(MEASUREMENTS[::-1]).head(340).write_csv("new.csv")
    second = run("fit new.csv --init m.npz --json").json
    np.testing.assert_allclose(np.fliplr(second["centres"]), first["centres"], rtol=0.02)
    assert "3 clusters, unlike -k" in run("fit new.csv --init m.npz -k 4").err
    assert "Use the same columns" in run("fit new.csv --init m.npz --ignore body_mass_g").err


def test_a_model_of_fewer_columns_is_a_start(run):
    first = run("fit p.csv -k 2 --columns body_mass_g,flipper_length_mm --model m.npz --json").json
    second = run("fit p.csv --init m.npz --json").json
    assert np.argmax(first["sizes"]) == np.argmax(second["sizes"])
    assert "sex" in second["columns_used"]


@pytest.mark.parametrize(("given", "expected"), [("4-6", {4, 5, 6}), ("5-5", {5})])
def test_k_can_be_a_range(run, given, expected):
    assert run(f"fit p.csv -k {given} --json").json["k"] in expected


@pytest.mark.parametrize("given", ["0", "6-3", "three", "2.5"])
def test_a_k_that_is_no_number_or_range_is_a_usage_error(run, given):
    assert run(f"fit p.csv -k {given}").code == 2


def test_predict_names_missing_columns_and_notices_other_units(run):
    run("fit p.csv -k 3 --model m.npz")
    read("p.csv").drop("bill_depth_mm").write_csv("fewer.csv")
    assert "no column 'bill_depth_mm'" in run("predict m.npz fewer.csv").err
    read("p.csv").with_columns(pl.col("body_mass_g") / 1000).write_csv("kg.csv")
    ran = run("predict m.npz kg.csv")
    assert ran.code == 0
    assert "far from the training data" in ran.err
    assert "'body_mass_g' is typically 4.05" in ran.err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit p.csv -k 3 --method medians --metric cosine", "--method medians with --metric cosine"),
        ("fit p.csv -k 3 --method minibatch --effort best", "--method minibatch with --effort best"),
        ("fit p.csv -k 3 --method bisecting --size-max 200", "--method bisecting with --size-max"),
        ("fit p.csv -k 3 --method bisecting --init random", "--method bisecting with --init"),
        ("fit p.csv -k 3 --size-min 0 --weight year", "--weight with --size-min"),
        ("fit p.csv --size-min 5", "--size-min needs one -k"),
        ("fit p.csv --init p.csv --n-init 2", "--init p.csv with --n-init 2"),
        ("fit p.csv --init kmeans++", "--init takes"),
        ("fit p.csv --columns=", "--columns names no column"),
        ("fit p.csv --ignore=, --memory 1", "--ignore names no column"),
        ("fit p.csv --weight=", "no column '', which --weight names"),
        ("fit p.csv -k 3 --size-min 0 --weight year --memory 1", "--weight with --size-min"),
        ("fit p.csv --device gpu", "'gpu' is not known"),
        ("fit p.csv --device cuda --method minibatch", "--device cuda with --method minibatch"),
        ("fit p.csv --device cuda:1 --method bisecting", "--device cuda:1 with --method bisecting"),
        ("fit p.csv -k 3 --device cuda --size-max 200", "--device cuda with --size-max"),
        ("fit p.csv --tol inf", "--tol"),
        ("fit p.csv -k 345", "344 rows to cluster"),
        ("fit p.csv --sheet 1", "--sheet has no meaning"),
        ("fit absent.csv", "Cannot read absent.csv"),
        ("fit absent.csv --out out.doc", "what format"),
        ("fit p.csv --model m.npz --report p.csv", "would overwrite the input"),
        ("fit absent.csv --init p.csv --out p.csv", "would overwrite the input"),
        ("fit p.csv --model m.npz --out nowhere/out.csv", "no folder"),
        ("predict p.csv absent.csv --out p.csv", "would overwrite the input"),
        ("predict p.csv p.csv", "p.csv is damaged, or is not a centroidal model"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(run, line, words):
    ran = run(line)
    assert (ran.code, ran.out, ran.err.count("\n")) == (1, "", 1)
    assert words in ran.err
    assert [path.name for path in Path().iterdir()] == ["p.csv"]
    assert Path("p.csv").read_bytes() == PENGUINS.read_bytes()


def test_text_from_the_file_is_only_shown(run):
    rows = [f"{value + 0.5},{'[/red]' if value < 20 else chr(27) + '[2J'}" for value in range(40)]
    Path("odd.csv").write_text("\n".join(["[bold]x\x1b]0;title\x07,kind", *rows]))
    ran = run("fit odd.csv -k 2 --encoding utf-8")
    assert "[bold]x\\x1b]0;title\\x07" in ran.out
    assert "[/red]" in ran.out
    assert "\x1b" not in ran.out + ran.err


def test_a_name_with_a_comma_is_one_column(run):
    read("p.csv").rename({"body_mass_g": "mass, g"}).write_csv("comma.csv")
    ran = run("fit comma.csv -k 2 --json --columns bill_depth_mm --columns", "mass, g")
    assert ran.json["columns_used"] == ["bill_depth_mm", "mass, g"]


def test_tiny_clusters_and_early_stops_are_pointed_out(run):
    np.save("m.npy", np.vstack([np.random.default_rng(0).random((500, 2)), [[99, 99]]]))
    assert "Tiny clusters: 2 (1 row)" in run("fit m.npy -k 3").err
    assert "--max-iter 1" in run("fit p.csv -k 9 --effort plain --max-iter 1").err


@pytest.mark.parametrize("name", ["wide.npy", "wide.csv"])
def test_wide_data_and_many_clusters_print_briefly(run, name):
    rows = np.random.default_rng(0).random((200, 100))
    np.save("wide.npy", rows)
    pl.from_numpy(rows).write_csv("wide.csv")
    lines = run(f"fit {name} -k 50 --effort plain").out.splitlines()
    assert 20 < len(lines) < 110
    assert max(map(len, lines)) < 120


def test_a_gpu_gives_the_cpus_clusters_and_its_model_predicts_anywhere(run, gpu):
    run("fit p.csv -k 3 --model start.npz")
    sizes = []
    for line in ("fit p.csv --init start.npz --model m.npz --out o.csv", "predict m.npz p.csv"):
        launched = gpu and len(gpu.launches)
        sizes.append(run(f"{line} --device cuda --json").json["sizes"])
        assert not gpu or len(gpu.launches) > launched
    assert sizes == [run(f"predict {model} p.csv --json").json["sizes"] for model in ("start.npz", "m.npz")]


def test_a_tree_does_not_predict_on_a_gpu(run):
    run("fit p.csv -k 3 --method bisecting --model m.npz")
    assert "bisecting with a GPU" in run("predict m.npz p.csv --device cuda").err


def test_streaming_through_a_gpu_ends_quietly(run):
    require("torch", "triton")
    sizes = run("fit p.csv -k 3 --model m.npz --json").json["sizes"]
    for line in ("fit p.csv --init m.npz", "predict m.npz p.csv"):
        command = [sys.executable, "-m", "centroidal", *f"{line} --device cuda --memory 1 --json".split()]
        ran = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True)
        assert (ran.stderr, json.loads(ran.stdout)["sizes"]) == (b"", sizes)


def test_a_glob_is_one_argument(run):
    shutil.copy("p.csv", "q.csv")
    assert run("fit *.csv -k 3 --json").json["rows"] == 2 * 344


@pytest.mark.skipif(os.name != "nt", reason="elsewhere the shell expands ~")
def test_a_tilde_is_the_home_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert run("fit ~/p.csv -k 3 --out ~p.csv --json").json["rows"] == 344
    assert Path("~p.csv").exists()


@pytest.mark.skipif(os.name != "nt", reason="only Windows cannot replace an open file")
def test_an_output_that_is_open_is_refused_before_the_fit(run):
    with Path("out.xlsx").open("w"):
        assert "open in another program" in run("fit p.csv -k 3 --model m.npz --out out.xlsx").err
    assert not Path("m.npz").exists()


def test_names_that_the_output_s_encoding_lacks_are_spelled_out(run, monkeypatch):
    """Redirected on Windows, the output is in the system's code page."""
    pl.read_csv("p.csv").rename({"body_mass_g": "体重"}).write_csv("企鹅.csv")
    output = io.TextIOWrapper(io.BytesIO(), "cp437")
    monkeypatch.setattr(sys, "stdout", output)
    assert run("fit 企鹅.csv -k 3 --out 結果.parquet").code == 0
    assert rb"\u4f53\u91cd" in output.buffer.getvalue()
    assert "体重" in pl.read_parquet("結果.parquet").columns
