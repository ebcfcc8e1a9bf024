import numpy as np
import polars as pl
import pytest
from browser import DESKTOP, PHONE, visit

from centroidal import cluster_table
from centroidal.io.table import as_table
from centroidal.tables.planning import plan_columns
from centroidal.tables.report.grids import example_table
from centroidal.tables.report.profiles import describe_clusters, gather_by_cluster
from centroidal.tables.source import Source

MARKUP = "<script>alert(1)</script><img src=x>"


def report(folder, data, **options):
    cluster_table(as_table(data, "<b>shop.csv"), **options).report(folder / "report.html")
    return folder / "report.html"


def customers():
    rng, group = np.random.default_rng(0), np.arange(150) % 3
    return pl.DataFrame(
        {
            "id": [f"C{number}" for number in range(150)],
            "spend": 1000 + 500 * group + rng.normal(0, 20, 150),
            f"{MARKUP} $\\oops{{$": [None, *(9 * (group == 1) + rng.normal(size=150))[1:]],
            "age": 30 + 9 * (group == 2) + rng.normal(size=150),
            "region": np.array([MARKUP, "x" * 300, "South"])[group],
        }
    )


@pytest.fixture(scope="module")
def chosen(tmp_path_factory):
    return report(tmp_path_factory.mktemp("chosen"), customers())


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_page_is_offline_whole_and_fits_the_screen(browser, chosen, width):
    with visit(browser, chosen, width) as seen:
        assert seen.page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        assert not seen.overflows()
        assert (seen.errors, seen.requests) == ([], [])


def test_the_page_explains_the_clusters_and_shows_markup_as_text(browser, chosen):
    with visit(browser, chosen) as (page, _, _):
        assert page.inner_text("h1") == "3 clusters in <b>shop.csv"
        assert page.locator("script, img[src=x]").count() == 0
        for section, words in {
            "#clusters": ["50 rows, 33%", f"all with region {MARKUP}"],
            "#centres": ["spend", MARKUP],
            "#why": ["runner-up"],
            "#quality": ["very stable"],
            "#examples": ["Typical", "Unusual", MARKUP],
            "#columns": ["set aside", "1 missing cell filled"],
        }.items():
            assert [word for word in words if word not in page.inner_text(section)] == []


NOISE = np.random.default_rng(0).random((300, 50))


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (NOISE[:, :3], {}, "There are no clear clusters"),
        (NOISE[:, :1], {"k": 1}, "k was given"),
        (NOISE.astype(np.float32), {"k": 70}, "The 60 largest clusters"),
        (pl.DataFrame({"vector": NOISE}), {"k": 2, "metric": "cosine"}, "30 of 50 features"),
        (np.ones((3, 4), int), {"k": 3}, "no rows"),
        (customers(), {"k": 2, "columns": ["spend", "region"], "log": ["spend"]}, "region=South"),
        (customers(), {"k": 2, "weight": "age"}, "weights the rows"),
    ],
)
def test_other_kinds_of_fit_get_a_report(tmp_path, data, options, words):
    assert words in report(tmp_path, data, **options).read_text(encoding="utf-8")


def test_example_rows_are_on_the_lines_that_an_editor_shows(tmp_path):
    (tmp_path / "notes.csv").write_text('x,note\n1.5,"two\nlines"\n\n2.5,plain\n9.5,plain\n')
    prepared = plan_columns(Source(tmp_path / "notes.csv"))
    statistics = gather_by_cluster(prepared, np.arange(3), 3)
    profiles = describe_clusters(prepared, statistics, np.arange(3), np.zeros(3), prepared.features)
    rows = example_table(prepared, profiles).rows
    assert [label for label, _ in rows.values()] == ["line 2", "line 5", "line 6"]
