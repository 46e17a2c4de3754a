"""`fullpass import --site`: send results that were graded elsewhere to a site."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from fullpass_client.arguments import TAGS, add_reading_arguments, add_run_arguments
from fullpass_client.site import Refused, SiteClient, problem_in, token_from_environment
from fullpass_client.terminal import CommandFailed, say, stoppable, warn
from fullpass_formats.importers.reading import pack_results, stated_tasks
from fullpass_formats.importers.tables.columns import choices_in
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.run_settings import settings_text

FIELDS = (
    *("benchmark", "model", "harness", "harness_version", "effort", "mode"),
    *("citation", "citation_url", "missing", "publish", "column", "full_reward", "team"),
)
POLL_SECONDS = 1

Result = TypeVar("Result")


class ImportedRow(NamedTuple):
    model: str
    harness: str
    runs: int
    full_pass: float | None
    strict: float | None

    def cells(self) -> list[str]:
        figures = (self.full_pass, self.strict)
        percents = ["not reported" if figure is None else f"{figure:.2f}%" for figure in figures]
        return [self.model, self.harness, str(self.runs), *percents]


class Command:
    help = "Publish self-reported results: verdict files, SWE-bench, Harbor, CSV or xlsx."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="a file, folder or archive")
        parser.add_argument("--benchmark", required=True, metavar="SLUG")
        for flag in TAGS.values():
            parser.add_argument(flag, default="", help="default: as in the files")
        add_run_arguments(parser)
        add_reading_arguments(parser)
        parser.add_argument(
            "--earlier",
            choices=["replace", "repeat", "ask"],
            help="about your earlier runs under the same tags: withdraw them, add to them even "
            "equal results, or stop (default: ask at a terminal, else average with a warning)",
        )
        parser.add_argument(
            "--create",
            action="store_true",
            help="make the benchmark too, if the files state their whole task list",
        )
        parser.add_argument("--citation", default="", help="the source of published figures")
        parser.add_argument("--citation-url", default="", metavar="URL")
        parser.add_argument("--site", metavar="URL", help="import there, with FULLPASS_TOKEN")
        parser.add_argument("--publish", action="store_true", help="with --site: publish the runs")

    def handle(self, **flags: Any) -> None:
        options = Namespace(**flags)
        if not options.site:
            raise CommandFailed("Give --site URL. Only the full package, on Linux, holds a site.")
        try:
            with stoppable("Stopped. The same command can be run again: it adds no run twice."):
                print_rows(_send(options))
        except OSError as error:
            raise CommandFailed(f"The results could not be read: {error}") from error


def asking_about_earlier(earlier: str | None, attempt: Callable[[str], Result]) -> Result:
    """At a terminal, results that would join earlier runs wait for an answer."""
    if earlier or not (sys.stdin.isatty() and sys.stderr.isatty()):
        return attempt(earlier or "")
    try:
        return attempt("ask")
    except InvalidInput as refusal:
        if refusal.problems[0].code != "earlier_runs":
            raise
        say(refusal.problems[0].message)
    say("Type replace or repeat, or nothing to stop:")
    if (answer := sys.stdin.readline().strip().casefold()) not in ("replace", "repeat"):
        raise CommandFailed("Nothing was imported.")
    return attempt(answer)


class ProgressLines:
    """Prints a line for each tenth of the task results that is written."""

    def __init__(self) -> None:
        self._tenths = 0

    def __call__(self, done: int, total: int) -> None:
        if total and (tenths := 10 * done // total) > self._tenths:
            self._tenths = tenths
            say(f"Written: {done:,} of {total:,} task results.")


def print_rows(rows: Iterable[ImportedRow]) -> None:
    header = ["Model", "Harness", "Runs", "Full-task completion", "Criterion coverage"]
    lines = [header, *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, "<<>>>", widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells))


def report_import(kind: str, runs: int, created: int, warnings: Iterable[Problem]) -> None:
    for warning in warnings:
        warn(warning)
    say(f"Format: {kind}. Runs added: {created}. Known before: {runs - created}.")


def with_settings(harness: object, settings: Mapping[str, object]) -> str:
    return f"{harness} ({settings_text(settings)})" if settings else str(harness)


def _send(options: Namespace) -> list[ImportedRow]:
    fields = {name: value for name in FIELDS if (value := getattr(options, name))}
    with (
        SiteClient(options.site, token_from_environment(), say) as site,
        TemporaryDirectory(prefix="fullpass-import-") as scratch,
    ):
        site.warn_if_outdated()
        archive = Path(scratch, "results.zip")
        choices = choices_in(vars(options))
        warnings = pack_results(options.path, archive, choices)
        if options.create and not _has_benchmark(site, options.benchmark):
            fields["tasks"] = "\n".join(stated_tasks(options.path, choices))
        files = {"file": (archive.name, archive.read_bytes())}
        reply = asking_about_earlier(
            options.earlier, lambda earlier: _stored(site, fields | {"earlier": earlier}, files)
        )
    warnings += map(problem_in, reply["warnings"])
    report_import(reply["format"], len(reply["runs"]), reply["created"], warnings)
    scores = defaultdict(list)
    for made in reply["runs"]:
        say(f"{made['url']} ({made['visibility'].replace('_', ' ')})")
        harness = f"{made['harness']['name']} {made['harness']['version']}"
        harness = with_settings(harness.removesuffix(" unknown"), made["settings"])
        scores[made["model"]["name"], harness].append(made["scores"])
    return [
        ImportedRow(model, harness, len(runs), _mean(runs, "full_pass"), _mean(runs, "strict"))
        for (model, harness), runs in scores.items()
    ]


def _has_benchmark(site: SiteClient, slug: str) -> bool:
    try:
        site.request("GET", f"benchmarks/{quote(slug, safe='')}/")
    except Refused as refusal:
        if refusal.problems[0].code != "not_found":
            raise
        return False
    return True


def _stored(site: SiteClient, fields: dict[str, Any], files: dict[str, Any]) -> dict[str, Any]:
    # With `--earlier repeat`, sending the request again would add the runs twice.
    repeatable = fields["earlier"] != "repeat"
    job = site.request("POST", "imports/jobs/", repeatable=repeatable, data=fields, files=files)
    if job["state"] == "waiting":
        say(f"A worker will store this large import: {site.url}/import/{job['id']}/")
    progress = ProgressLines()
    while job["state"] in ("waiting", "running"):
        time.sleep(POLL_SECONDS)
        job = site.request("GET", f"imports/jobs/{job['id']}/")
        progress(job["done"], job["total"])
    if job["state"] != "done":
        raise InvalidInput(map(problem_in, job["errors"]))
    result: dict[str, Any] = job["result"]
    return result


def _mean(runs: list[dict[str, Any] | None], metric: str) -> float | None:
    figures = [scores[metric] if scores else None for scores in runs]
    return None if None in figures else fmean(figure or 0 for figure in figures)
