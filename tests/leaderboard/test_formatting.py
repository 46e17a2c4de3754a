from django.template.defaultfilters import floatformat
from django.template.loader import render_to_string

from fullpass_formats.benchmarks.task_ids import COUNT_AS_ZERO
from fullpass_formats.problems import Problem
from leaderboard import formatting


def test_a_share_of_tasks_is_rounded_as_the_templates_round_it():
    shares = [100 * part / whole for whole in (16, 80, 273, 400, 2000) for part in range(whole + 1)]
    assert list(map(formatting.one_decimal, shares)) == [floatformat(s, 1) for s in shares]


def test_amounts_are_written_in_a_unit_that_fits():
    assert list(map(formatting.dollars, (0.0001, 0.039, 1234.5))) == [
        "under $0.001",
        "$0.039",
        "$1,234.50",
    ]
    assert list(map(formatting.duration, (45, 600, 9000))) == ["45 s", "10 min", "2.5 h"]
    assert list(map(formatting.tokens, (950, 48_200, 999_900))) == ["950", "48k", "1M"]
    assert list(map(formatting.time_limit, (10_800, 1800, 61))) == [
        "3 hours",
        "30 minutes",
        "61 seconds",
    ]


def test_a_page_names_the_box_to_tick_and_not_a_flag():
    problems = [Problem("missing_task", f"Add it, {COUNT_AS_ZERO}")]
    page = render_to_string("components/problems.html", {"problems": problems})
    assert "tick &quot;Count missing tasks as zero&quot;" in page
    assert "--missing" not in page
