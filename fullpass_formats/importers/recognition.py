"""Tell from their content which files hold results, and in what format."""

from dataclasses import dataclass
from typing import Any

from fullpass_formats.files.file_names import parents
from fullpass_formats.importers.formats.aider import Aider
from fullpass_formats.importers.formats.harbor import Harbor
from fullpass_formats.importers.formats.inspect_logs import InspectLogs
from fullpass_formats.importers.formats.outcome_maps import OutcomeMaps
from fullpass_formats.importers.formats.own_reports import OwnReports
from fullpass_formats.importers.formats.published import PublishedFigures
from fullpass_formats.importers.formats.suite_reports import SuiteReports, may_be_report
from fullpass_formats.importers.formats.swe_bench import SweBench
from fullpass_formats.importers.formats.task_tables import JsonRows, TaskTables
from fullpass_formats.importers.formats.terminal_bench import TerminalBench
from fullpass_formats.importers.formats.verdicts import JOURNAL, VerdictFiles
from fullpass_formats.importers.importer import Candidate, ColumnsNeeded, Importer, Reading
from fullpass_formats.importers.sources import Source
from fullpass_formats.importers.tables.unplaced import refusal_of
from fullpass_formats.problems import InvalidInput, ProblemList

# A file is in the first format that recognises it. Where the files are in several formats, the
# first is read, because tools write summaries beside their results.
IMPORTERS: tuple[Importer[Any], ...] = (
    Harbor(),
    TerminalBench(),
    InspectLogs(),
    Aider(),
    SweBench(),
    VerdictFiles(),
    OwnReports(),
    TaskTables(),
    PublishedFigures(),
    JsonRows(),
    SuiteReports(),
    OutcomeMaps(),
)
_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")
_JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
# Skipping one of these because it is damaged would lose a result.
_RESULT_NAMES = (JOURNAL, "result.json", "results.json", "report.json", ".aider.results.json")


@dataclass(frozen=True)
class Found:
    importer: Importer[Any]
    # Each file, with what the importer kept of it.
    contents: list[tuple[Source, Any]]


def recognise(reading: Reading) -> Found:
    contents: dict[str, list[tuple[Source, Any]]] = {importer.name: [] for importer in IMPORTERS}
    problems, unread, taken = ProblemList(), ProblemList(), set[str]()
    unknown: list[Source] = []
    # Results come first, outermost first, since they say which folders hold the agent's own work.
    order = sorted(reading.files, key=lambda s: (_rank(s.file_name), s.name.count("/")))
    for source in order:
        if taken.intersection(["", *parents(source.name)]):
            continue
        if len(reading.files) > 1 and not _may_hold_results(source):
            continue
        try:
            importer, found = _contents(Candidate(source), reading)
        except InvalidInput as refusal:
            (problems if source.file_name in _RESULT_NAMES else unread).extend(refusal.problems)
            if isinstance(refusal, ColumnsNeeded) and len(reading.files) == 1:
                raise
            continue
        for content in found:
            contents[importer.name].append((source, content))
            taken.update(importer.folders_of(source, content))
        unknown += [] if found else [source]
    present = [importer for importer in IMPORTERS if contents[importer.name]]
    problems.refuse_if_any()
    if not present:
        unread.refuse_if_any()
        raise refusal_of(unknown, reading)
    importer, *others = present
    _refuse_damaged_siblings(contents[importer.name], unread)
    for problem in unread.listed():
        reading.warnings.add("file_not_read", f"This was skipped. {problem.message}", problem.path)
    for other in others:
        message = f"This was skipped, since there are results in the {importer.name} format too."
        reading.warnings.add("file_not_read", message, contents[other.name][0][0].name)
    return Found(importer, contents[importer.name])


def _rank(file_name: str) -> int:
    return _RESULT_NAMES.index(file_name) if file_name in _RESULT_NAMES else len(_RESULT_NAMES)


def _may_hold_results(source: Source) -> bool:
    endings = (*_TABLE_ENDINGS, *_JSON_ENDINGS, ".eval")
    return source.name.lower().endswith(endings) or may_be_report(source)


def _contents(file: Candidate, reading: Reading) -> tuple[Importer[Any], list[Any]]:
    for importer in IMPORTERS:
        if found := importer.recognise(file, reading):
            return importer, found
    if file.damage:
        raise file.damage
    return importer, []


def _refuse_damaged_siblings(found: list[tuple[Source, Any]], unread: ProblemList) -> None:
    """A damaged table, report or log beside sound ones may be a whole model's or task's results."""
    names = {source.file_name.lower() for source, _ in found}
    endings = [
        kind
        for kind in (_TABLE_ENDINGS, (".xml",), (".eval",))
        if any(name.endswith(kind) for name in names)
    ]
    alike = [
        problem
        for problem in unread.listed()
        if (name := (problem.path or "").lower().rpartition("/")[2]) in names
        or any(ending in name for kind in endings for ending in kind)
    ]
    if alike:
        raise InvalidInput(alike)
