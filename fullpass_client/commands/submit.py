"""`fullpass submit`: check a run, upload it to a site, and follow its grading."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fullpass_client.arguments import TAGS, add_run_arguments
from fullpass_client.checking import Target, check_archive, checked_run, fetch_target, find_secrets
from fullpass_client.packing import delta_of, write_archive
from fullpass_client.site import (
    Refused,
    SiteClient,
    follow,
    problem_in,
    send,
    token_from_environment,
)
from fullpass_client.terminal import CommandFailed, say, stoppable, warn
from fullpass_formats.limits import size_in_words
from fullpass_formats.problems import Problem
from fullpass_formats.runs.harbor_jobs import runs_in
from fullpass_formats.runs.run_folder import Manifest
from fullpass_formats.runs.turns import Curve

FAILURES = {
    "rejected": "The site rejected the run.",
    "cancelled": "The run was cancelled.",
    "stalled": "Grading has stalled on the site's side. The run's page says what happens next.",
}


class Command:
    help = "Check a run and upload it to a site. The token is read from FULLPASS_TOKEN."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "path", type=Path, help="a run's folder or archive, a folder of runs, or a Harbor job"
        )
        parser.add_argument("--site", required=True, metavar="URL")
        parser.add_argument("--benchmark", required=True, metavar="SLUG")
        for flag in TAGS.values():
            parser.add_argument(flag, help="default: as in run.json")
        add_run_arguments(parser)
        parser.add_argument("--publish", action="store_true", help="publish once graded")
        parser.add_argument("--wait", action="store_true", help="follow grading, print the scores")
        parser.add_argument("--json", action="store_true", help="print the run as JSON")

    def handle(self, **flags: Any) -> None:
        options, token = Namespace(**flags), token_from_environment()
        try:
            with (
                stoppable("Stopped. The same command carries on from here."),
                SiteClient(options.site, token, say) as site,
            ):
                site.warn_if_outdated()
                target = fetch_target(site, options.benchmark)
                _report_all(site, _upload(site, token, target, options), options)
        except OSError as error:
            raise CommandFailed(f"The run could not be read or packed: {error}") from error


def _upload(
    site: SiteClient, token: str, target: Target, options: Namespace
) -> list[dict[str, Any]]:
    """Every run is checked and packed before the first is sent."""
    with (
        runs_in(options.path, list(target.starting_apps), warn) as sources,
        TemporaryDirectory(prefix="fullpass-submit-") as scratch,
    ):
        archives = {}
        for number, source in enumerate(sources, start=1):
            if len(sources) > 1:
                say(f"Run {number} of {len(sources)}: {source.name}")
            archive = Path(scratch, f"{number}.zip")
            archives[archive] = _pack(source, archive, token, target, options)
        try:
            return list(send(site, archives, say))
        except Refused as refusal:
            if refusal.problems[0].code == "quota_spent":
                say("Nothing was sent.")
            raise


def _pack(
    source: Path, archive: Path, token: str, target: Target, options: Namespace
) -> dict[str, object]:
    """Writes the archive, and returns what the site is to be told about it."""
    missing_as_zero = bool(options.missing)
    with checked_run(source, target, missing_as_zero, warn) as run:
        fields = _tags(options, run.manifest)
        delta = delta_of(run, target.starting_apps)
        sources = {**delta.files, "run.json": archive.with_suffix(".json")}
        sources["run.json"].write_text(run.manifest.model_dump_json(), encoding="utf-8")
        for path, file in sorted(sources.items()):
            for warning in find_secrets(path, file, token):
                warn(warning)
        write_archive(delta, archive)
    check_archive(archive, target, missing_as_zero)
    say(
        f"Packed {len(run.apps)} of {len(target.starting_apps)} tasks in "
        f"{size_in_words(archive.stat().st_size)}. Unchanged files left out: {delta.unchanged}."
    )
    fields |= {"benchmark": options.benchmark, "publish": options.publish}
    fields |= {
        name: value for name in ("effort", "mode", "team") if (value := getattr(options, name))
    }
    return fields | {"version": target.version, "missing": options.missing or "refuse"}


def _report_all(site: SiteClient, runs: list[dict[str, Any]], options: Namespace) -> None:
    """A run that fails does not hide what became of the others."""
    failures = []
    for run in runs:
        if options.wait:
            say(f"Following {run['url']}")
            run |= follow(site, run, say)
            _warn_of_dropped(site, run)
        _report(run, options)
        if options.wait and run["status"] != "graded":
            failures += [FAILURES[run["status"]], *(str(problem_in(e)) for e in run["errors"])]
    if failures:
        raise CommandFailed("\n".join(failures))


def _warn_of_dropped(site: SiteClient, run: dict[str, Any]) -> None:
    if run["status"] != "graded":
        return
    for task in site.whole_list(f"runs/{run['id']}/tasks/")["results"]:
        if paths := task.get("dropped"):
            message = f"The changes to {', '.join(paths)} were dropped, and not graded."
            warn(Problem("changes_dropped", message, task["task"]))


def _report(run: dict[str, Any], options: Namespace) -> None:
    scored = options.wait and run["status"] == "graded"
    if options.json:
        print(json.dumps(run, indent=2))
    else:
        print(_summary(run) if scored else run["url"])
    if scored:
        for warning in run["warnings"]:
            warn(problem_in(warning))


def _tags(options: Namespace, manifest: Manifest) -> dict[str, object]:
    tags = {name: getattr(options, name) or getattr(manifest, name) for name in TAGS}
    if absent := [flag for name, flag in TAGS.items() if not tags[name]]:
        raise CommandFailed(f"Give {', '.join(absent)}, or put the same in the run's run.json.")
    return tags


def _summary(run: dict[str, Any]) -> str:
    scores, harness = run["scores"], run["harness"]
    lines = {
        "Model": run["model"]["name"],
        "Harness": f"{harness['name']} {harness['version']}",
        "Full-task completion": f"{scores['full_pass']:.1f}%",
        "Criterion coverage": f"{scores['strict']:.1f}% (graded {scores['graded']:.1f}%)",
        **(
            {"With follow-ups": f"It {Curve(**curve).gain}."}
            if (curve := run.get("follow_ups"))
            else {}
        ),
        "Visibility": run["visibility"].replace("_", " "),
        "Run": run["url"],
    }
    return "\n".join(f"{name:<22}{value}" for name, value in lines.items())
