"""Rows that sum up others are found by their numbers, wherever they are and however the file is cut."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from centroidal import cluster_table
from centroidal.io.reading import chunks, text_chunks

RNG = np.random.default_rng(0)


def shops(count, prefix="shop"):
    values = RNG.normal([50, 900, 7], [5, 200, 2], (count, 3)).round(2)
    return pd.DataFrame(values, [f"{prefix} {row}" for row in range(count)], ["a", "b", "c"])


def row(label, values):
    """A summary. Its label ends in a space, by which the tests know it."""
    return values.to_frame(label + " ").T


NORTH, SOUTH = shops(400, "n"), shops(500, "s")
BOTH = pd.concat([NORTH, SOUTH])
LOOKALIKES = ["Total Energies", "Colgate Total", "Total", "Average Joe", "Mean", "All", "Max", "Sum Ting"]
MIXED = NORTH.rename(index={f"n {40 * place + 5}": name for place, name in enumerate(LOOKALIKES)})
TABLES = {
    "below": [NORTH, row("North total", NORTH.sum()), SOUTH, row("Total South", SOUTH.sum())],
    "grand": [NORTH, row("Total", NORTH.sum()), SOUTH, row("Total", SOUTH.sum()), row("TOTAL:", BOTH.sum())],
    "above": [
        row("Total", BOTH.sum()),
        row("N total", NORTH.sum()),
        NORTH,
        row("S total", SOUTH.sum()),
        SOUTH,
    ],
    "both sides": [
        row("N total", NORTH.sum()),
        NORTH,
        row("S total", SOUTH.sum()),
        SOUTH,
        row("All", BOTH.sum()),
    ],
    "means": [NORTH, row("North average", NORTH.mean().round(1)), SOUTH, row("Mean", BOTH.mean())],
    "statistics": [BOTH, *(row(name, BOTH.agg(name)) for name in ("sum", "mean", "median", "max", "std"))],
    "sums and a mean": [BOTH, row("Total for 2024", BOTH.agg({"a": "sum", "b": "sum", "c": "mean"}))],
    "filtered": [NORTH, row("Subtotal", BOTH.sum()), SOUTH, row("Total", 3 * BOTH.sum())],
    "lookalikes": [MIXED, row("North total", MIXED.sum()), SOUTH, shops(1, "Total Energies")],
    "one shop": [NORTH, row("N total", NORTH.sum()), SOUTH[:1], row("S total", SOUTH[:1].sum()), SOUTH[1:]],
    "many": [
        part for at in range(0, 900, 5) for part in (BOTH[at : at + 5], row("Sum", BOTH[at : at + 5].sum()))
    ],
    "category": [BOTH.set_axis(RNG.choice(["Poor", "Average", "Good", "Total"], 900)).round(-1)],
    "all alike": [shops(900, "Total care")],
    "last name": [BOTH.rename(index={"s 498": "Max", "s 499": "Average"})],
}


def totals_in(path, size):
    parts = [read() for read in chunks.FileChunks(path, size=size)]
    marks = [np.zeros(len(part), bool) if part.totals is None else part.totals for part in parts]
    return np.flatnonzero(np.concatenate(marks)).tolist(), {note for part in parts for note in part.notes}


@pytest.fixture(autouse=True)
def small_files_are_cut(monkeypatch):
    monkeypatch.setattr(text_chunks, "SNIFF_BYTES", 1000)


@pytest.mark.parametrize("kind", TABLES)
def test_summaries_are_found_in_any_chunks(kind, tmp_path):
    table = pd.concat(TABLES[kind]).rename_axis("name")
    expected = np.flatnonzero(table.index.str.endswith(" ")).tolist()
    table.to_csv(tmp_path / "a.csv")
    table.round(2).to_csv(tmp_path / "b.csv.gz", sep=";", decimal=",")
    pl.from_pandas(table.reset_index()).write_excel(tmp_path / "a.xlsx")
    assert totals_in(tmp_path / "a.csv", 3000) == totals_in(tmp_path / "a.csv", 10**8)
    for name in ("a.csv", "b.csv.gz", "a.xlsx"):
        assert totals_in(tmp_path / name, 3000)[0] == expected


@pytest.mark.parametrize(
    ("last", "is_total"), [("Total,,78", True), (",,78", True), (",total,78", True), (",x,13", False)]
)
def test_a_last_row_below_numbered_rows(read, last, is_total):
    table = read("id,kind,n\n" + "".join(f"{100 + n},x,{n}\n" for n in range(1, 13)) + last)
    assert (table.totals is not None) == is_total


@pytest.mark.parametrize("footnote", ["Source: the census, 2020", "# end", "```"])
def test_footnotes_are_set_aside(read, footnote):
    assert read(f"n,x\na,1\nb,2\nTotal,9\n\n{footnote}\n").totals.tolist() == [False, False, True, True]


def test_totals_stay_in_the_output_and_shape_nothing(tmp_path):
    pd.concat(TABLES["above"]).to_csv(tmp_path / "with.csv", index_label="name")
    BOTH.to_csv(tmp_path / "without.csv", index_label="name")
    result, clean = (cluster_table(tmp_path / name, 3) for name in ("with.csv", "without.csv"))
    assert np.array_equal(result.labels[result.labels >= 0], clean.labels)
    assert [profile.traits for profile in result.profiles] == [profile.traits for profile in clean.profiles]
    assert "line 2, line 3, line 404 get no cluster" in " ".join(result.prepared.notes)
    result.write(tmp_path / "out.csv")
    out = pl.read_csv(tmp_path / "out.csv")
    assert out.filter(pl.col("cluster").is_null())["name"].to_list() == ["Total ", "N total ", "S total "]
