import numpy as np
import pytest
from browser import PHONE, visit

import centroidal
from centroidal.lesson.canvas import Canvas
from centroidal.lesson.document import write_lesson
from centroidal.lesson.examples import example_points
from centroidal.lesson.recording import TRIES
from centroidal.lesson.subjects import Subject, built_in
from centroidal.lesson.texts import Texts
from centroidal.plotting.palette import COLOURS

SHOWN = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  return {
    costs: all(".cost b").map((cost) => cost.textContent),
    colours: all("#plot .row").map((row) => row.getAttribute("fill")),
    centres: all("#plot .centre").map((centre) => centre.style.transform.match(/[\\d.]+/g).map(Number)),
    switched: all("#plot .switched").length,
    regions: all("#plot .region").length,
    line: all("#code li").findIndex((line) => line.ariaCurrent === "true"),
  };
}"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    paths = {language: tmp_path_factory.mktemp(language) / "lesson.html" for language in ("en", "pt")}
    for language, path in paths.items():
        write_lesson(path, built_in(None, 3, 0, Texts(language)), 3, 0, Texts(language))
    return paths


@pytest.mark.parametrize(("language", "marks"), [("en", {",": None}), ("pt", {".": None, ",": "."})])
def test_every_frame_shows_the_engines_numbers(browser, pages, language, marks):
    points = example_points("outliers", 3, 0)
    tries = [list(centroidal.steps(points, 3, "random", seed)) for seed in range(TRIES)]
    runs = [
        max(tries, key=lambda run: (run[-1].inertia, len(run))),
        *(list(centroidal.steps(points, 3, "k-means++", effort=effort)) for effort in ("plain", "auto")),
    ]
    with visit(browser, pages[language], reduced_motion="reduce") as (page, errors, requests):
        page.locator(".scene").last.click()
        for card, run in zip(page.locator(".start").all(), runs, strict=True):
            card.click()
            for step in run:
                page.keyboard.press("ArrowRight")
                shown = page.evaluate(SHOWN)
                costs = [float(cost.translate(str.maketrans(marks))) for cost in shown["costs"]]
                assert costs == pytest.approx([step.inertia, step.mean_distance], rel=1e-5)
                assert shown["colours"] == [COLOURS[label] for label in step.labels]
                np.testing.assert_allclose(
                    shown["centres"], Canvas.around(points).place(step.centers), atol=0.06
                )
                assert (shown["switched"], shown["regions"]) == (step.moved if step.round > 1 else 0, 3)
                assert shown["line"] == (1 if step.converged else {"assign": 2, "update": 3}[step.kind])
    assert errors == requests == []


def test_mouse_and_keyboard_step_and_go_back(browser, pages):
    with visit(browser, pages["en"]) as (page, errors, requests):
        for act, target, title in [
            (page.click, "#next", "Iteration 1 · assignment"),
            (page.click, "#next", "Iteration 1 · update"),
            (page.click, "#back", "Iteration 1 · assignment"),
            (page.click, "#first", "Start"),
            (page.keyboard.press, "ArrowLeft", "Start"),
            (page.keyboard.press, "End", "converged"),
            (page.keyboard.press, "ArrowRight", "converged"),
            (page.keyboard.press, "ArrowLeft", "assignment"),
            (page.keyboard.press, "Home", "Start"),
            (page.locator("#position").fill, "4", "Iteration 2 · update"),
            (page.locator("#next").press, " ", "Iteration 3 · assignment"),
        ]:
            act(target)
            assert page.inner_text("#title").endswith(title)
    assert errors == requests == []


def test_play_pauses_and_stops_at_the_end(browser, pages):
    with visit(browser, pages["en"]) as (page, errors, requests):
        page.clock.install(time=0)
        page.clock.pause_at(3600)
        page.click("#play")
        page.clock.run_for(1500)
        assert (page.input_value("#position"), page.inner_text("#play")) == ("2", "Pause")
        page.keyboard.press(" ")
        page.clock.run_for(5000)
        assert (page.input_value("#position"), page.inner_text("#play")) == ("2", "Play")
        page.keyboard.press(" ")
        page.clock.run_for(60_000)
        assert page.inner_text("#title").endswith("converged")
        assert page.inner_text("#play") == "Play"
    assert errors == requests == []


def test_the_page_fits_a_phone(browser, pages):
    with visit(browser, pages["pt"], PHONE) as seen:
        assert seen.page.get_attribute("html", "lang") == "pt-BR"
        assert not seen.overflows()


def test_a_users_text_stays_text(browser, tmp_path):
    text = "</script><b id=made>{{ 1 }}{k}&amp;"
    subject = Subject(text, text, example_points("groups", 2, 0), (text, text))
    write_lesson(tmp_path / "a.html", [subject], 2, 0, Texts("en"))
    with visit(browser, tmp_path / "a.html") as (page, errors, requests):
        assert page.locator(".scene, #about, .axis").all_text_contents() == [text] * 4
        assert not page.locator("#made").count()
    assert errors == requests == []
