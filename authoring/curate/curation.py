"""The whole of `fullpass curate`: from logs to a folder of draft tasks and its funnel."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from authoring.convert.converter import write_json
from authoring.curate import drafts
from authoring.curate.adviser import Adviser
from authoring.curate.queries import DROPPED_FILE, DroppedQuery, Query, Unusable
from authoring.curate.reading import read_queries
from authoring.curate.screening import secret_in
from authoring.curate.selection import Ranked, select
from authoring.curate.starting_apps import Recovered, StartingApps, Withheld, gate
from fullpass_formats.benchmarks.tasks import FUNNEL_FILE, Funnel
from fullpass_formats.problems import InvalidInput
from grading.options import GradingOptions


@dataclass(frozen=True)
class CurationOptions:
    grading: GradingOptions
    repository: Path | None = None
    refine: bool = False
    draft_criteria: bool = False
    jobs: int = 1


@dataclass(frozen=True)
class Curation:
    funnel: Funnel
    reasons: Counter[str]


def curate(
    logs: Sequence[Path], out: Path, options: CurationOptions, say: Callable[[str], None]
) -> Curation:
    """A task that `out` already has is left as it is."""
    adviser = _adviser(options, say)
    if options.repository and not options.repository.is_dir():
        message = "There is no such folder. Give a clone of the repository."
        raise InvalidInput.because("not_found", message, str(options.repository))
    reading = read_queries(logs, out, say)
    queries = reading.queries
    _prepare(out)
    selection = select(queries, adviser.refine if adviser and options.refine else None)
    writer = _Writer(out / "cases", Withheld(out, [*logs, *reading.logs]), options, adviser, say)
    writer.write(selection.selected)

    selected = len(selection.selected)
    failed = sum(each.rank.past_failure > 0 for each in selection.selected)
    model = adviser.name if adviser and adviser.refined else None
    funnel = Funnel(
        queries=len(queries),
        deduplicated=selection.deduplicated,
        filtered=selection.filtered,
        selected=selected,
        recovered=writer.recovered,
        written=selected - len(writer.dropped),
        failed_before=failed,
        failed_before_share=failed / selected if selected else None,
        decided_by="model" if model else "rules",
        model=model,
    )
    dropped = [*selection.dropped, *writer.dropped]
    _write_dropped(out / DROPPED_FILE, queries, dropped)
    write_json(out / FUNNEL_FILE, funnel.model_dump())
    return Curation(funnel, Counter(each.reason for each in dropped))


def _adviser(options: CurationOptions, say: Callable[[str], None]) -> Adviser | None:
    if not (options.refine or options.draft_criteria):
        return None
    if not options.grading.judging:
        message = "--refine and --draft-criteria need a model. Name one, or leave them out."
        raise InvalidInput.because("judge_not_configured", message, "FULLPASS_JUDGE_MODEL")
    return Adviser(options.grading.judging.judge, say)


def _prepare(out: Path) -> None:
    try:
        (out / "cases").mkdir(parents=True, exist_ok=True)
        if not (settings := out / "benchmark.toml").exists():
            settings.write_text(drafts.SETTINGS)
    except OSError as error:
        message = f"Drafts cannot be written here ({error.strerror}). Choose another folder."
        raise InvalidInput.because("unwritable", message, str(out)) from error


@dataclass
class _Writer:
    cases: Path
    withheld: Withheld
    options: CurationOptions
    adviser: Adviser | None
    say: Callable[[str], None]

    def __post_init__(self) -> None:
        self.recovered = 0
        self.dropped: list[DroppedQuery] = []

    def write(self, selected: Sequence[Ranked]) -> None:
        existing = {case.name for case in self.cases.iterdir()}
        new = [each for each in selected if drafts.task_id(each.query) not in existing]
        if kept := len(selected) - len(new):
            self.recovered += kept
            self.say(f"Tasks already written, and left as they are: {kept:,}.")
        with TemporaryDirectory(prefix="fullpass-curate-") as scratch:
            apps = StartingApps(Path(scratch), self.options.repository, self.withheld)
            ready = [(each, start) for each in new if (start := self._recover(each.query, apps))]
            if sound := dict.fromkeys(start.app for _, start in ready if not start.app.defect):
                self.say(f"Starting apps to build and open: {len(sound):,}.")
                gate(sound, self.options.grading, self.options.jobs)
            for each, start in ready:
                if start.app.defect:
                    self._drop(each.query, start.app.defect)
                else:
                    self._write_draft(each, start)

    def _recover(self, query: Query, apps: StartingApps) -> Recovered | None:
        start = apps.recover(query)
        if isinstance(start, Unusable):
            self._drop(query, start)
            return None
        self.recovered += 1
        if kind := secret_in(query.text):
            self._drop(query, Unusable("secret", f"The request seems to hold {kind}."))
            return None
        return start

    def _drop(self, query: Query, why: Unusable) -> None:
        self.dropped.append(DroppedQuery(query, why.reason, str(why)))

    def _write_draft(self, each: Ranked, start: Recovered) -> None:
        case = self.cases / drafts.task_id(each.query)
        criteria: list[str] = []
        if self.adviser and self.options.draft_criteria:
            criteria = self.adviser.draft_criteria(each.query.text, list(start.app.files))
            if not criteria:
                self.say(f"Warning: {case.name}: The model drafted no criteria. Write them.")
        drafts.write_draft(case, each, start, criteria, self.adviser.name if self.adviser else "")


def _write_dropped(file: Path, queries: Sequence[Query], dropped: Sequence[DroppedQuery]) -> None:
    """In the queries' order, and without their text."""
    by_query = {each.query: each for each in dropped}
    with file.open("w", encoding="utf-8") as output:
        for query in queries:
            if each := by_query.get(query):
                line = drafts.source_of(query)
                line |= {"reason": each.reason, "detail": drafts.shown(each.detail)}
                output.write(json.dumps(line, ensure_ascii=False) + "\n")
