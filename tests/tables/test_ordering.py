import pytest

from centroidal.tables.columns.ordering import find_positions

SCALES = [
    "Strongly disagree|Disagree|Neither agree nor disagree|Agree|Strongly agree",
    "Disagree strongly|Disagree|Agree|Agree strongly",
    "Very dissatisfied|Somewhat dissatisfied|Neutral|Somewhat satisfied|Very satisfied",
    "Not at all important|Not very important|Somewhat important|Important|Extremely important",
    "Very unimportant|Unimportant|Important|Very important",
    "very_unlikely|unlikely|likely|very_likely",
    "Never|Rarely|Sometimes|Often|Always",
    "Never|Monthly|Weekly|Daily",
    "LOW|MEDIUM|HIGH",
    "Poor|Fair|Good|Very good|Excellent",
    "1 - Not at all|2|3|4|5 - Very much",
    "1 = Poor|2 = So-so|3 = Lovely",
    "Awful (1)|Meh (2)|Fine (3)",
    "Under 18|18-29|30-44|45-60|> 60",
    "$0 - $24,999|$25,000 - $49,999|$100,000 - $149,999|$150,000+",
    "less than 10k|10-20k|20-100k|100k or more",
    "Under $500|$500-$1k|$1k-$5k|$5k+",
    "Never|1-2 times a year|1-2 times a month|1-2 times a week",
    "Under 30 min|30-60 min|1-2 hours|2+ hours",
    "Under $500,000|$1 million - $5 million|Over $5 million",
    "Very difficult|Difficult|Easy|Very easy",
    "6 months|1 year|2 years",
    "(0, 5]|(5, 10]|(10, 50]",
]


@pytest.mark.parametrize("scale", SCALES)
def test_the_steps_of_a_scale_rise(scale):
    steps = scale.split("|")
    positions = find_positions(sorted([*steps, "Don't know"]))
    assert [positions[step] for step in steps] == list(range(1, len(steps) + 1))
    assert "Don't know" not in positions


def test_numbered_answers_keep_their_numbers():
    assert find_positions(["0 - No", "1", "4 - Yes", "9 - Don't know"]) == {"0 - No": 0, "1": 1, "4 - Yes": 4}


@pytest.mark.parametrize(
    "categories",
    [
        "red|green|blue",
        "Yes|No|No internet service",
        "good|red|poor",
        "1A2|2B7|9C1",
        "8am-12pm|12pm-4pm|4pm-8pm",
        "0-500 m|500 m - 1 km|1-5 km",
        "500-1.000|1.000-5.000|5.000-10.000",
        "10|20|35",
        "very red|blue|not green",
    ],
)
def test_other_categories_have_no_order(categories):
    assert find_positions(categories.split("|")) == {}
