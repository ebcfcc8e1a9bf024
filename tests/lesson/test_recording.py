import re

import numpy as np
import pytest
from matplotlib.path import Path
from sklearn.metrics import adjusted_rand_score

from centroidal.estimators.steps import steps
from centroidal.lesson.canvas import Canvas
from centroidal.lesson.recording import _frames, record
from centroidal.lesson.subjects import Subject, built_in
from centroidal.lesson.texts import Texts

ENGLISH = Texts("en")


def recorded(example, k=3):
    return record(built_in(example, k, 0, ENGLISH)[0], k, 0, ENGLISH)


@pytest.mark.parametrize("k", [3, 4, 9])
def test_the_search_finds_the_groups_that_a_poor_start_misses(k):
    poor, _, search = (run.frames[-1].step for run in recorded("groups", k).runs)
    assert adjusted_rand_score(np.repeat(np.arange(k), len(search.labels) // k), search.labels) > 0.98
    assert poor.inertia > 1.5 * search.inertia


def test_the_failures_fail_as_the_page_says():
    bands, rings, outliers = (recorded(name) for name in ("scales", "rings", "outliers"))
    truths = bands.subject.points[:, 1].round(), np.linalg.norm(rings.subject.points, axis=1) // 1
    for scene, truth in zip((bands, rings), truths, strict=True):
        assert adjusted_rand_score(truth, scene.runs[2].frames[-1].step.labels) < 0.1
    assert np.bincount(outliers.runs[2].frames[-1].step.labels).min() == 4


def test_j_is_seen_to_rise_and_only_in_updates():
    rises = [frame for run in recorded("outliers").runs for frame in run.frames if frame.rose]
    assert rises
    assert all(frame.step.kind == "update" and "J went up" in frame.caption for frame in rises)


@pytest.mark.parametrize("flat", [False, True])
def test_each_row_lies_in_its_own_region(flat):
    points = np.random.default_rng(0).normal(size=(200, 2)) * (1, not flat) + 1e6
    scene = record(Subject("", "", points), 4, 0, ENGLISH)
    for frame in scene.runs[0].frames[1:]:
        for cluster, corners in enumerate(frame.regions):
            np.testing.assert_array_equal(
                Path(corners).contains_points(scene.points), frame.step.labels == cluster
            )


def test_an_empty_cluster_and_a_cut_run_are_explained():
    points = np.random.default_rng(0).random((50, 2))
    run = list(steps(points, 2, [[0.5, 0.5], [3, 3]], max_iter=1))
    caption = _frames("random", run, Canvas.around(points), ENGLISH)[-1].caption
    assert "won no row" in caption
    assert "recording stops" in caption


def test_both_languages_say_the_same_things():
    def blanks(words):
        if isinstance(words, dict):
            return {key: blanks(value) for key, value in words.items()}
        return len(words) if isinstance(words, list) else sorted(re.findall(r"{\w+}", words))

    assert blanks(Texts("pt").words) == blanks(ENGLISH.words)
    assert (ENGLISH.number(1234.5678), Texts("pt").number(1234.5678)) == ("1,234.57", "1.234,57")
