"""How figures are put into words, wherever they go."""

from collections import Counter

from fullpass_formats.control_characters import one_line
from fullpass_formats.runs.run_settings import settings_text
from fullpass_formats.runs.turns import Curve
from leaderboard.boards.ranking import Board
from leaderboard.formatting import NOT_REPORTED, counted, percent, time_limit
from leaderboard.models import BenchmarkVersion, Entry, Provenance, TaskSet
from leaderboard.results import spending
from leaderboard.results.conditions import in_place_in_words

METRIC_NAMES = {
    "full_pass": "full-task completion",
    "strict": "criterion coverage",
    "graded": "coverage with partial credit",
}
_SHORT_CITATION = 60


def agent(entry: Entry) -> str:
    settings = f" ({settings_text(entry.settings)})" if entry.settings else ""
    return one_line(f"{entry.model} in {entry.harness_version}{settings}")


def agents(entries: list[Entry]) -> list[str]:
    """Each with only as much detail as tells it from the others."""
    names = [str(entry) for entry in entries]
    for in_detail in (agent, lambda entry: f"{agent(entry)} ({source(entry)})"):
        shared = Counter(names)
        names = [
            in_detail(entry) if shared[name] > 1 else name
            for entry, name in zip(entries, names, strict=True)
        ]
    return names


def coverage(entry: Entry, name: str = "criterion coverage") -> str:
    return f"{name} {NOT_REPORTED}" if entry.strict is None else f"{percent(entry.strict)} {name}"


def headline(entry: Entry) -> str:
    return f"{agent(entry)}: {percent(entry.full_pass)} full-task completion, {coverage(entry)}"


def population(version: BenchmarkVersion, task_set: TaskSet) -> str:
    part = part_of(version, task_set)
    track = part or "all tasks"
    if task_set.key != TaskSet.ALL:
        track = f"track {task_set.name}{f', {part}' if part else ''}"
    return one_line(f"{version.benchmark} ({version.name}, {track})")


def part_of(version: BenchmarkVersion, task_set: TaskSet) -> str:
    """Like `subset`, and also where tasks were left out because no upload can be graded on them."""
    whole = task_set.size + len(task_set.omitted)
    left = f"{task_set.size:,} of the {whole:,} tasks" if task_set.omitted else ""
    return subset(version, task_set.size) or left


def subset(version: BenchmarkVersion, tasks: int) -> str:
    """As in "120 of the 500 tasks". Empty where the version has the whole benchmark."""
    whole = version.subset_of
    return f"{tasks:,} of the {whole:,} tasks" if whole and whole > tasks else ""


def with_first_caveat(text: str, version: BenchmarkVersion) -> str:
    """A figure is always followed by its benchmark's most important caveat."""
    return one_line(" ".join([text, *version.caveats[:1]]))


def ordering(sort: str) -> str:
    if sort in METRIC_NAMES:
        return f"Ranked by {figure_name(sort)}"
    return f"Sorted by {figure_name(sort)}, with ranks by full-task completion"


def limits(version: BenchmarkVersion) -> str:
    """As in "3 hours and 120 turns". Empty for a benchmark with no caps."""
    seconds, turns = version.cap_seconds, version.cap_turns
    caps = [time_limit(seconds) if seconds else "", counted(turns, "turn") if turns else ""]
    return " and ".join(filter(None, caps))


def zeros(entry: Entry) -> str:
    """As in "3 missing tasks scored zero". Empty where every task has a result."""
    if not entry.unanswered:
        return ""
    kinds = {"missing": entry.missing_results, "errored": entry.errored_results}
    which = " and ".join(f"{number:,} {kind}" for kind, number in kinds.items() if number)
    over = f" over {entry.runs} runs" if entry.runs > 1 else ""
    return f"{which} {'task' if entry.unanswered == 1 else 'tasks'} scored zero{over}"


def row_caveats(entry: Entry, caps: str = "") -> list[str]:
    """What must be known about a row before its figures are trusted. `caps` is from `limits`."""
    caveats = [zeros(entry), in_place_in_words(entry.conditions)]
    if unheard := entry.unheard_tasks:
        tasks = "1 task" if unheard == 1 else f"{unheard:,} tasks"
        caveats.append(f"{tasks} judged unheard, with no transcript of the attached sound")
    if caps and entry.caps_unchecked:
        caveats.append(f"no full log, so the limit of {caps} was not checked")
    return [caveat for caveat in caveats if caveat]


def exported_caveats(entry: Entry) -> list[str]:
    """Also those about spending, which a page has beside each figure."""
    caps = limits(entry.task_set.version) if entry.caps_unchecked else ""
    return row_caveats(entry, caps) + spending.caveats(entry)


def figure_name(sort: str) -> str:
    return METRIC_NAMES.get(sort) or str(spending.MEASURES[sort]).lower()


def source(entry: Entry, *, short: bool = False, marked: bool = False) -> str:
    """Where a row's figures come from. `short` cuts a citation down to its authors.

    `marked` is for a page that says by itself whether this site ran the agent.
    """
    cited = entry.citation.partition(",")[0] if short else entry.citation
    if len(cited) > _SHORT_CITATION:
        cited = f"{cited[: _SHORT_CITATION - 1].rstrip()}…"
    if entry.provenance == Provenance.PUBLISHED:
        return f"quoted from {cited}"
    runs = "1 run" if entry.runs == 1 else f"mean of {entry.runs} runs"
    if entry.run_by_site:
        return f"{runs}{'' if marked else ', run by this site'} for {entry.owner}"
    if entry.provenance == Provenance.GRADED:
        return f"{runs} by {entry.owner}" if entry.owner else runs
    if not (entry.owner or cited):
        return f"{runs}, graded elsewhere"
    by = f" by {entry.owner}" if entry.owner else ""
    return f"{runs} imported{by}{f' from {cited}' if cited else ''}"


def origin(entry: Entry) -> str:
    """Who did the grading, and whether this site ran the agent too."""
    if entry.provenance == Provenance.GRADED:
        done = "run and graded" if entry.run_by_site else "graded"
        return one_line(f"{done} by Fullpass (grader: {entry.grader})")
    if entry.provenance == Provenance.PUBLISHED:
        return one_line(f"quoted from {entry.citation.rstrip('.')}, not reproduced by Fullpass")
    submitter = f" by {entry.owner}" if entry.owner else ""
    cited = f" (source: {entry.citation})" if entry.citation else ""
    return one_line(f"self-reported{submitter}{cited}, not graded by Fullpass")


def board_origin(board: Board) -> str:
    if board.provenance == Provenance.GRADED:
        grader = f" Grader: {board.grader}." if board.grader else ""
        return one_line(f"Graded by Fullpass.{grader}")
    kind = "Quoted figures" if board.provenance == Provenance.PUBLISHED else "Self-reported"
    cited = board.rows if board.contents.citations else ()
    sources = sorted({row.entry.citation.rstrip(".") for row in cited} - {""})
    credit = f" Source: {'; '.join(sources)}." if sources else ""
    return one_line(f"{kind}, not graded by Fullpass.{credit}")


def follow_up_sentence(curve: Curve, of_runs: int = 1) -> str:
    """It follows the names of the model and its harness. `of_runs` is how many the row has."""
    part = f" (in {curve.runs} of its {of_runs} runs)" if curve.runs < of_runs else ""
    return f"{curve.gain}{part}. {curve.details}"
