"""Files in chunks give the matrix that they hold."""

import gzip
import pickle

import numpy as np
import polars as pl
import pytest

from centroidal import KMeans
from centroidal.core.errors import InputError
from centroidal.io.reading import chunks, text_chunks
from centroidal.io.reading.matrices import read_matrix

ROWS = np.random.default_rng(0).normal(size=(3000, 3)).round(4)
FRAME = pl.DataFrame(ROWS, schema=["a", "é", "c"])


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 9000)
    monkeypatch.setattr(text_chunks, "SNIFF_BYTES", 4000)


def in_parts(path, write, suffix):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for number, part in enumerate([FRAME[:1000], FRAME[1000:]]):
        write(part, path / f"part-{number}{suffix}")


WRITERS = {
    "plain.csv": FRAME.write_csv,
    "no header.csv": lambda path: FRAME.write_csv(path, include_header=False),
    "titled.csv": lambda path: path.write_bytes(
        (
            "Export\r\n\r\n"
            + FRAME.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
            + "\r\n"
        ).encode("utf-8-sig")
    ),
    "wide.tsv": lambda path: path.write_bytes(FRAME.write_csv(separator="\t").encode("utf-16")),
    "mac.csv": lambda path: FRAME.write_csv(path, line_terminator="\r"),
    "packed.csv.gz": lambda path: path.write_bytes(gzip.compress(FRAME.write_csv().encode())),
    "columns.parquet": lambda path: FRAME.write_parquet(path, row_group_size=700),
    "lists.parquet": pl.DataFrame({"id": list(map(str, range(3000))), "vector": ROWS.tolist()}).write_parquet,
    "folder": lambda path: in_parts(path, pl.DataFrame.write_parquet, ".parquet"),
    "matrices": lambda path: in_parts(path, lambda part, file: np.save(file, part.to_numpy()), ".npy"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_matrix_is_whole_and_in_order(tmp_path, name):
    WRITERS[name](tmp_path / name)
    matrix = read_matrix(tmp_path / name)
    assert isinstance(matrix, np.memmap)
    np.testing.assert_array_equal(matrix, ROWS)
    assert (
        sum(len(pickle.loads(pickle.dumps(chunk))()) for chunk in chunks.FileChunks(tmp_path / name)) == 3000
    )


def test_an_estimator_takes_a_pattern(tmp_path):
    in_parts(tmp_path / "data", pl.DataFrame.write_csv, ".csv")
    model, pattern = KMeans(4, random_state=0), str(tmp_path / "data" / "*.csv")
    np.testing.assert_array_equal(
        model.fit(pattern).predict(pattern), KMeans(4, random_state=0).fit(ROWS).labels_
    )


def test_a_quoted_line_break_is_never_cut(tmp_path):
    notes = [f'first\nsecond "{row}"\nthird' for row in range(3000)]
    FRAME.with_columns(note=pl.Series(notes)).write_csv(tmp_path / "notes.csv")
    assert [
        note for chunk in chunks.FileChunks(tmp_path / "notes.csv") for note in chunk().cells["note"]
    ] == notes


def test_a_late_fault_names_its_line(tmp_path):
    lines = FRAME.write_csv().splitlines()
    lines[2500] = "1,oops,2"
    (tmp_path / "bad.csv").write_text("\n".join(lines), "utf-8")
    with pytest.raises(InputError, match=r"bad\.csv, column 'é', line 2501: 'oops'"):
        read_matrix(tmp_path / "bad.csv")


@pytest.mark.parametrize("name", ["columns.parquet", "packed.csv.gz", "rows.npy"])
def test_a_file_cut_short_is_named(tmp_path, name):
    WRITERS.get(name, lambda path: np.save(path, ROWS))(tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-2000])
    with pytest.raises(InputError, match=name):
        read_matrix(tmp_path / name)


def test_files_that_do_not_match_are_named(tmp_path):
    FRAME.write_parquet(tmp_path / "first.parquet")
    FRAME.select("c", "a", "é").write_parquet(tmp_path / "second.parquet")
    with pytest.raises(InputError, match=r"second\.parquet has .* but .*first\.parquet has"):
        read_matrix(tmp_path)
