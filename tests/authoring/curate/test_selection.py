"""The filters, the rank and the cap."""

from pathlib import Path

import pytest

from authoring.curate.curation import CurationOptions, curate
from authoring.curate.queries import Query
from authoring.curate.selection import Rank, filter_for, rank_by_rules, select
from grading.options import GradingOptions
from perf.support.planted_log import write_planted_log

BLUE = "make the main header blue"


def query(text, conversation="c", **facts):
    return Query(conversation, text, Path("log"), "line 1", **facts)


def test_a_planted_log_gives_the_planted_funnel(tmp_path):
    planted = write_planted_log(tmp_path / "log.jsonl", 3000)
    found = curate([tmp_path], tmp_path / "out", CurationOptions(GradingOptions()), print)
    assert found.funnel.model_dump(include=set(planted)) == planted
    assert len(found.reasons) == 9
    assert len((tmp_path / "out/dropped.jsonl").read_text().splitlines()) == 3000


@pytest.mark.parametrize(
    ("reason", "texts"),
    [
        ("chatter", ["Thanks, that looks great!", "好的 谢谢", "👍", "", "undo that", "okay"]),
        ("system_artefact", ["[Request interrupted by user]", "<command-name>/x", "/clear"]),
        ("unbounded", ["Make it better.", "fix all the bugs", "帮我优化一下整个项目"]),
        ("no_edit", ["What does this function do?", "解释一下这段代码"]),
        (
            None,
            ["thanks, now hide the footer", "no border", "make everything bold", "把标题改成蓝色"],
        ),
        (None, ["<h1> should be red", "Why is the menu broken?", "revert the logo to blue"]),
        (None, ["/about needs a title", "优化一下搜索框的间距", "continue button in green"]),
    ],
)
def test_filters(reason, texts):
    assert [filter_for(query(text)) for text in texts] == [reason] * len(texts)


@pytest.mark.parametrize(
    "text", ["make the header blue", "Set font-size to 14px", "把标题改成蓝色"]
)
def test_one_css_property_qualifies(text):
    assert [each.rank for each in select([query(text)]).selected] == [Rank(1, 1, 0)]


def test_ranks_span_their_range():
    hard = 'Add a table. Sort it when a heading is clicked, and show "No rows" if it is empty.'
    assert rank_by_rules(hard, 2) == Rank(5, 3, 2)
    assert select([query("make the page look nicer")]).dropped[0].reason == "low_rank"


@pytest.mark.parametrize(
    ("later", "failure"),
    [
        *[([query(f"{BLUE} please") for _ in range(n)], f) for n, f in enumerate([0, 0, 1, 1, 2])],
        ([query(BLUE, rollback=True)], 2),
        ([query("thanks"), query("Undo that.")], 2),
        ([query(BLUE, f"other {n}") for n in range(4)], 0),
    ],
)
def test_the_earliest_request_inherits_failures(later, failure):
    first = query(BLUE)
    [only] = select([first, *later]).selected
    assert (only.query, only.rank.past_failure) == (first, failure)


@pytest.mark.parametrize("first", [{"edited": False}, {"edited": False, "blocked": True}])
@pytest.mark.parametrize("edited", [True, None])
def test_the_earliest_request_stays_when_a_retry_worked(first, edited):
    queries = [query(BLUE, **first), query(f"{BLUE} please", edited=edited), query(BLUE, **first)]
    selection = select(queries)
    assert [each.query for each in selection.selected] == queries[:1]
    assert [each.reason for each in selection.dropped] == ["duplicate"] * 2


@pytest.mark.parametrize(
    ("retry", "reason"),
    [
        (query(BLUE, "other", edited=True), "environment_blocked"),
        (query(BLUE, blocked=True), "environment_blocked"),
        (query(BLUE, edited=False), "no_edit"),
    ],
)
def test_a_retry_that_failed_or_was_elsewhere_saves_nothing(retry, reason):
    selection = select([query(BLUE, blocked=True), retry])
    assert [each.reason for each in selection.dropped] == [reason, "duplicate"]


def test_the_cap_keeps_the_highest_then_the_earliest():
    queries = [query(f"hide row {n}", rollback=n == 4) for n in range(5)]
    assert [each.query.text[-1] for each in select(queries).selected] == ["0", "1", "4"]
