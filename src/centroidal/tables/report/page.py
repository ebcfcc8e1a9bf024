"""The one-file HTML report on a clustered table."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib.figure import Figure

from centroidal.choosing_k.quality import RESAMPLES
from centroidal.io.atomic import atomic_write
from centroidal.plotting.figures import SCORE_TITLES, plot_choice
from centroidal.plotting.palette import INK, MUTED, RULE, colour_of
from centroidal.tables.report.grids import centre_table, example_table
from centroidal.tables.wording import format_number, format_share

if TYPE_CHECKING:
    from centroidal.tables.fit import TableClustering

#: Nobody reads more clusters than this one by one. The largest are described.
DESCRIBED_CLUSTERS = 60
#: Sharp on a dense screen at the width of the page.
PICTURE_DPI = 220
#: The least score for each word: the customary bands for the silhouette and for bootstrap Jaccard overlap.
SILHOUETTE_WORDS = {0.7: "well apart", 0.5: "fairly well apart", 0.25: "touching", -np.inf: "overlapping"}
STABILITY_WORDS = {0.85: "very stable", 0.75: "stable", 0.6: "uncertain", -np.inf: "unstable"}


def write_report(path: str | Path, result: TableClustering) -> None:
    prepared, clustering, choice = result.prepared, result.clustering, result.choice
    largest = sorted(result.profiles, key=lambda profile: -profile.size)[:DESCRIBED_CLUSTERS]
    described = sorted(largest, key=lambda profile: profile.cluster)
    page = _template().render(
        name=Path(prepared.source.name).name,
        prepared=prepared,
        clustering=clustering,
        median_distance=float(np.median(result.kept_distances)),
        settings=result.settings,
        choice=choice,
        k=result.k,
        profiles=described,
        quality=result.quality,
        centres=centre_table(prepared, result.kept_labels, result.model.cluster_centers_, described),
        examples=example_table(prepared, described),
        map=_picture(result.plot()),
        charts={
            title: _picture(plot_choice(choice, [score])) for score, title in SCORE_TITLES.items() if choice
        },
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))  # a file's name can hold bytes that are not text


def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("centroidal.tables.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=format_number,
        share=format_share,
        grouped="{:,}".format,
        score=lambda value: "–" if value is None or np.isnan(value) else f"{value:.2f}",
        colour=colour_of,
        silhouette_word=lambda value: _word(value, SILHOUETTE_WORDS),
        stability_word=lambda value: _word(value, STABILITY_WORDS),
    )
    constants = {"ink": INK, "muted": MUTED, "rule": RULE, "resamples": RESAMPLES}
    return environment.get_template("page.html", globals=constants)


def _word(value: float | None, words: dict[float, str]) -> str:
    return next(
        (word for least, word in words.items() if value is not None and value >= least), "not measured"
    )


def _picture(figure: Figure) -> str:
    """As pixels, so that no text in a figure can become markup, and the size does not grow with the rows."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=PICTURE_DPI, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
