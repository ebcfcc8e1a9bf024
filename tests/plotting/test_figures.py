import io

import numpy as np
import polars as pl

from centroidal import choose_k
from centroidal.plotting.figures import plot_map
from centroidal.tables.planning import plan_columns
from centroidal.tables.source import Source


def test_two_columns_keep_their_names_and_units():
    names = [r"cost $\oops{$", "age"]  # not valid as Matplotlib's mathematics
    values = np.random.default_rng(0).uniform(100, 200, (30, 2))
    prepared = plan_columns(Source(pl.DataFrame(values, names)))
    figure = plot_map(prepared.features, np.zeros(30, int), np.zeros((1, 2)), plan=prepared.plan)
    figure.savefig(io.BytesIO())
    (axes,) = figure.axes
    assert [axes.get_xlabel(), axes.get_ylabel()] == names
    np.testing.assert_allclose(axes.collections[0].get_offsets(), values)


def test_a_sample_is_drawn_and_keeps_a_rare_cluster():
    rows = np.random.default_rng(0).normal(size=(200_000, 3))
    labels = (np.arange(len(rows)) < 4).astype(int)
    common, rare, centres = plot_map(rows, labels, np.eye(2, 3)).axes[0].collections
    assert len(common.get_offsets()) <= 4000
    assert (len(rare.get_offsets()), len(centres.get_offsets())) == (4, 2)


def test_the_plot_of_a_choice_shows_its_scores_and_marks_k():
    choice = choose_k(np.random.default_rng(0).random((100, 2)), range(2, 7), 0)
    curve, chosen, runner_up = choice.plot().axes[1].lines
    assert list(curve.get_ydata()) == [score.silhouette for score in choice.scores.values()]
    assert (chosen.get_xdata(), runner_up.get_xdata()) == (choice.k, choice.runner_up)
