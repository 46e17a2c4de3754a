"""Tell from their content which files hold results, and in what format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from fullpass_formats.files.file_names import parents
from fullpass_formats.importers import harbor, metadata, swe_bench, verdicts
from fullpass_formats.importers.sources import Source
from fullpass_formats.importers.tables import Table, read_tables
from fullpass_formats.importers.workbooks import is_workbook
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.schemas import validated

# Among many files, only these are opened. A file given by itself may have any name.
_ENDINGS = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx")
# Passing over one of these because it is damaged would lose a result.
_RESULT_NAMES = (harbor.TRIAL_FILE, "report.json", "results.json")
_UNKNOWN = (
    "No results were recognised. Give verdict files, SWE-bench reports, a Harbor job folder, or "
    'a CSV or xlsx table whose header has "task" and "resolved", or "task", "criterion" and '
    '"verdict".'
)


class Format(StrEnum):
    """Where there are several, the first is read: tools write summaries beside their results."""

    HARBOR = "harbor"
    SWE_BENCH = "swe-bench"
    VERDICTS = "verdicts"
    TABLE = "table"
    PUBLISHED = "published"


@dataclass
class Found:
    format: Format
    # Each file, with what was read of it: a Trial, a Table or its JSON.
    documents: list[tuple[Source, Any]]
    metadata: Source | None = None
    warnings: list[Problem] = field(default_factory=list)


def recognise(sources: Sequence[Source]) -> Found:
    by_name = {source.name: source for source in sources}
    documents: dict[Format, list[tuple[Source, Any]]] = {kind: [] for kind in Format}
    problems, unread, trial_folders = ProblemList(), ProblemList(), set[str]()
    # Trials come first, outermost first: all else in their folders is the agent's own work.
    order = sorted(sources, key=lambda s: (s.path.name != harbor.TRIAL_FILE, s.name.count("/")))
    for source in order:
        if len(sources) > 1 and not source.name.lower().endswith(_ENDINGS):
            continue
        if trial_folders.intersection(["", *parents(source.name)]):
            continue
        with (problems if source.path.name in _RESULT_NAMES else unread).collecting():
            for kind, content in _contents(source, by_name):
                documents[kind].append((source, content))
                if kind is Format.HARBOR and source.path.name == harbor.TRIAL_FILE:
                    trial_folders.add(source.folder)
    present = [kind for kind in Format if documents[kind]]
    if problems or not present:
        raise InvalidInput(
            problems.listed() or unread.listed() or [Problem("unknown_format", _UNKNOWN)]
        )
    kind, *others = present
    # A damaged table beside a sound one may be a whole model's results.
    if kind in (Format.TABLE, Format.PUBLISHED):
        tables = [p for p in unread.listed() if ".json" not in (p.path or "").lower()]
        if tables:
            raise InvalidInput(tables)
    warnings = ProblemList()
    for problem in unread.listed():
        warnings.add("file_not_read", f"This was passed over. {problem.message}", problem.path)
    for other in others:
        message = f"This was passed over, since there are results in the {kind} format too."
        warnings.add("file_not_read", message, documents[other][0][0].name)
    about = _metadata(documents[kind][0][0], by_name) if kind is Format.SWE_BENCH else None
    return Found(kind, documents[kind], about, warnings.listed())


def _contents(source: Source, by_name: dict[str, Source]) -> list[tuple[Format, Any]]:
    if is_workbook(source.path, source.limits) or not _is_json(source):
        return [(_kind_of(table), table) for table in read_tables(source)]
    values = [record.value for record in source.records()]
    if verdicts.holds_verdicts(values):
        return [(Format.VERDICTS, values)]
    if all(map(swe_bench.is_report, values)) or all(map(swe_bench.is_summary, values)):
        return [(Format.SWE_BENCH, value) for value in values]
    if len(values) == 1 and harbor.is_trial(values[0]):
        result = validated(harbor.TrialResult, values[0], source.name)
        tests = by_name.get(f"{source.folder}/{harbor.TESTS_FILE}".lstrip("/"))
        return [(Format.HARBOR, harbor.Trial(source, result, tests))]
    return []


def _is_json(source: Source) -> bool:
    """A damaged JSON file should be refused as JSON, and not as an unknown table."""
    if source.text().lstrip().startswith(("{", "[")):
        return not source.name.lower().endswith(".csv") or not read_tables(source)
    return source.name.lower().endswith((".json", ".jsonl")) and not read_tables(source)


def _kind_of(table: Table) -> Format:
    return Format.TABLE if "task" in table.columns else Format.PUBLISHED


def _metadata(result: Source, by_name: dict[str, Source]) -> Source | None:
    folders = [*(f"{folder}/" for folder in parents(result.name)), ""]
    names = (folder + name for folder in folders for name in metadata.FILE_NAMES)
    return next((by_name[name] for name in names if name in by_name), None)
