"""`fullpass import`: results that were graded elsewhere, onto this site or another."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from django.core.management import CommandError, CommandParser

from fullpass.management import base
from fullpass.management.arguments import add_settings_arguments
from fullpass.startup.migrate import prepare_site
from fullpass_client.site import SiteClient
from fullpass_formats.importers.packing import pack_results
from fullpass_formats.problems import Problem
from fullpass_formats.runs.run_settings import RunSettings
from leaderboard.benchmarks.loading import find_version
from leaderboard.models import Entry, TaskSet
from leaderboard.names.aliases import Tags
from leaderboard.results.external_figures import Citation
from leaderboard.templatetags.figures import settings_text
from submissions.imports.storing import Import, import_path

FIELDS = (
    *("benchmark", "model", "harness", "harness_version", "effort", "mode"),
    *("citation", "citation_url", "missing", "publish"),
)


class Row(NamedTuple):
    model: str
    harness: str
    runs: int
    full_pass: float | None
    strict: float | None

    def cells(self) -> list[str]:
        figures = (self.full_pass, self.strict)
        percents = ["not reported" if figure is None else f"{figure:.2f}%" for figure in figures]
        return [self.model, self.harness, str(self.runs), *percents]


class Command(base.Command):
    help = "Publish self-reported results: verdict files, SWE-bench, Harbor, CSV or xlsx."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, help="a file, folder or archive")
        parser.add_argument("--benchmark", required=True, metavar="SLUG")
        for flag in ("--model", "--harness", "--harness-version"):
            parser.add_argument(flag, default="", help="default: as in the files")
        add_settings_arguments(parser)
        parser.add_argument("--missing", choices=["zero"], help="count missing tasks as zero")
        parser.add_argument("--citation", default="", help="the source of published figures")
        parser.add_argument("--citation-url", default="", metavar="URL")
        parser.add_argument("--site", metavar="URL", help="import there, with FULLPASS_TOKEN")
        parser.add_argument("--publish", action="store_true", help="with --site: publish the runs")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            rows = self._import_there(options) if options["site"] else self._import_here(options)
        except OSError as error:
            raise CommandError(f"The results could not be read: {error}") from error
        header = ["Model", "Harness", "Runs", "Full-task completion", "Criterion coverage"]
        lines = [header, *(row.cells() for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            cells = zip(line, "<<>>>", widths, strict=True)
            self.stdout.write("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells))

    def _import_here(self, options: dict[str, Any]) -> list[Row]:
        prepare_site()
        request = Import(
            owner=None,
            version=find_version(options["benchmark"]),
            tags=Tags(options["model"], options["harness"], options["harness_version"]),
            settings=RunSettings.typed(options["effort"], options["mode"]),
            citation=Citation(options["citation"].strip(), options["citation_url"]),
            publish=True,
            missing_as_zero=options["missing"] == "zero",
        )
        imported = import_path(request, options["path"])
        self._tell(imported.format, len(imported.runs), imported.created, imported.warnings)
        entries = (
            Entry.objects.filter(assessments__run__in=imported.runs, retired_at=None)
            .select_related("model", "harness_version__harness", "task_set")
            .order_by("task_set_id", "-full_pass", "model__slug")
            .distinct()
        )
        overall = [entry for entry in entries if entry.task_set.key == TaskSet.ALL]
        return [_row_of(entry) for entry in overall or entries]

    def _import_there(self, options: dict[str, Any]) -> list[Row]:
        token = os.environ.get("FULLPASS_TOKEN", "").strip()
        fields = {name: options[name] for name in FIELDS if options[name]}
        with (
            SiteClient(options["site"], token, self.stderr.write) as site,
            TemporaryDirectory(prefix="fullpass-import-") as scratch,
        ):
            archive = Path(scratch, "results.zip")
            warnings = pack_results(options["path"], archive)
            files = {"file": (archive.name, archive.read_bytes())}
            reply = site.request("POST", "imports/", repeatable=True, data=fields, files=files)
        warnings += [Problem(w["code"], w["message"], w["path"]) for w in reply["warnings"]]
        self._tell(reply["format"], len(reply["runs"]), reply["created"], warnings)
        scores = defaultdict(list)
        for run in reply["runs"]:
            self.stderr.write(f"{run['url']} ({run['visibility'].replace('_', ' ')})")
            harness = f"{run['harness']['name']} {run['harness']['version']}"
            harness = _with_settings(harness.removesuffix(" unknown"), run["settings"])
            scores[run["model"]["name"], harness].append(run["scores"])
        return [
            Row(model, harness, len(runs), _mean(runs, "full_pass"), _mean(runs, "strict"))
            for (model, harness), runs in scores.items()
        ]

    def _tell(self, kind: str, runs: int, created: int, warnings: Iterable[Problem]) -> None:
        for warning in warnings:
            self.stderr.write(f"Warning: {warning}")
        self.stderr.write(f"Format: {kind}. Runs added: {created}. Known before: {runs - created}.")


def _row_of(entry: Entry) -> Row:
    track = "" if entry.task_set.key == TaskSet.ALL else f" ({entry.task_set.key})"
    model, harness = f"{entry.model}{track}", _with_settings(entry.harness_version, entry.settings)
    return Row(model, harness, entry.runs, entry.full_pass, entry.strict)


def _with_settings(harness: object, settings: dict[str, object]) -> str:
    return f"{harness} ({settings_text(settings)})" if settings else str(harness)


def _mean(runs: list[dict[str, Any] | None], metric: str) -> float | None:
    figures = [scores[metric] if scores else None for scores in runs]
    return None if None in figures else fmean(figure or 0 for figure in figures)
