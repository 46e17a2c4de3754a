"""A figure as it was listed: how to quote it, and what has become of it since."""

import re
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import F, QuerySet
from django.utils import dateformat

from leaderboard import formatting
from leaderboard.exports import wording
from leaderboard.models import Entry, Provenance

# Braces become commands, because BibTeX counts even the escaped ones.
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_"}
    | {'"': "''"}
    | {
        character: f"\\text{name}{{}}"
        for character, name in {
            "\\": "backslash",
            "{": "braceleft",
            "}": "braceright",
            "~": "asciitilde",
            "^": "asciicircum",
            "<": "less",
            ">": "greater",
            "|": "bar",
        }.items()
    }
)


@dataclass(frozen=True)
class Change:
    because: Entry.Change
    at: datetime


@dataclass(frozen=True)
class History:
    """What happened to a row after one of its entries, oldest first."""

    changes: list[Change]
    # None once the row is off the board.
    current: Entry | None


def all_entries() -> QuerySet[Entry]:
    """Retired ones too, with all that a quotation names."""
    return Entry.objects.select_related(
        "model", "harness_version__harness", "owner", "grader", "task_set__version__benchmark"
    ).defer("task_shares", "owner__password", "owner__email")


def last_entry(row_id: UUID) -> Entry | None:
    entries = all_entries().filter(row_id=row_id)
    return entries.order_by(F("retired_at").desc(nulls_first=True)).first()


def caveats_of(entry: Entry) -> list[str]:
    return wording.row_caveats(entry, wording.limits(entry.task_set.version))


def sentence(entry: Entry) -> str:
    tasks = entry.counted.size
    passed = formatting.count(entry.tasks_passed)
    low, high = (formatting.percent(bound) for bound in entry.full_pass_interval)
    # The interval is this site's own, so it stays out of what a cited source is said to report.
    bounds = "" if entry.provenance == Provenance.PUBLISHED else f"; 95% interval {low} to {high}"
    repeats = f", as the mean of {entry.runs} runs," if entry.runs > 1 else ""
    coverage = f", with criterion coverage {formatting.NOT_REPORTED}"
    if entry.strict is not None:
        coverage = f" and met {formatting.percent(entry.strict)} of the criteria in an average task"
    caveats = "".join(f"{caveat}; " for caveat in caveats_of(entry))
    return (
        f"On {wording.population(entry.task_set.version, entry.counted)}, {wording.agent(entry)}"
        f"{repeats} fully completed {passed} of {tasks} {'task' if tasks == 1 else 'tasks'} "
        f"({formatting.percent(entry.full_pass)}{bounds}){coverage}; "
        f"{caveats}{wording.origin(entry)}, "
        f"as listed on {dateformat.format(entry.created_at, 'j F Y')}."
    )


def quotation(entry: Entry) -> str:
    return wording.with_first_caveat(sentence(entry), entry.task_set.version)


def bibtex(entry: Entry, url: str) -> str:
    where = wording.population(entry.task_set.version, entry.counted)
    notes = [f"Listed on {entry.created_at:%Y-%m-%d}", *caveats_of(entry), wording.origin(entry)]
    fields = {
        "author": "{Fullpass}",
        "title": "{" + _latex(f"{wording.headline(entry)} on {where}") + "}",
        "year": str(entry.created_at.year),
        "url": url,
        "note": _latex("; ".join(notes)),
    }
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return f"@misc{{fullpass-{entry.id.hex[:8]},\n{lines}}}"


def _latex(text: str) -> str:
    return re.sub(r'(?<!\S)"', "``", text).translate(LATEX)


def history(entry: Entry) -> History:
    changes = []
    current: Entry | None = entry
    while current and current.retired_at:
        changes.append(Change(Entry.Change(current.retired_because), current.retired_at))
        current = _next_entry(current)
    return History(changes, current)


def _next_entry(retired: Entry) -> Entry | None:
    later = all_entries().filter(created_at__gte=retired.retired_at).exclude(id=retired.id)
    if retired.retired_because == Entry.Change.RENAMED:
        # A row's id follows its names, so the gradings lead to the row that took it over.
        later = later.filter(task_set=retired.task_set, assessments__entries=retired)
    else:
        later = later.filter(row_id=retired.row_id)
    return later.order_by("created_at").first()


def is_of_old_grader(entry: Entry) -> bool:
    return entry.grader_id not in (None, entry.task_set.version.current_grader_id)


def is_of_old_version(entry: Entry) -> bool:
    version = entry.task_set.version
    return version.benchmark.current_version_id != version.id


def regraded(entry: Entry) -> Entry | None:
    """The row that the same runs have under the board's current grader."""
    return (
        all_entries()
        .filter(
            task_set=entry.task_set,
            grader=entry.task_set.version.current_grader_id,
            retired_at=None,
            assessments__run__assessments__entries=entry,
        )
        .first()
    )
