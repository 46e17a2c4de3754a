"""`fullpass submit`: check a run, upload it to a site, and follow its grading."""

import json
import os
import signal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.management import CommandError, CommandParser

from fullpass.management import base
from fullpass.management.arguments import add_settings_arguments
from fullpass_client.checking import check_archive, checked_run, fetch_target
from fullpass_client.packing import delta_of, write_archive
from fullpass_client.secret_scan import find_secrets
from fullpass_client.sending import follow, send
from fullpass_client.site import SiteClient
from fullpass_formats.limits import size_in_words
from fullpass_formats.problems import Problem
from fullpass_formats.runs.run_folder import Manifest

TAGS = {"model": "--model", "harness": "--harness", "harness_version": "--harness-version"}
FAILURES = {
    "rejected": "The site rejected the run.",
    "cancelled": "The run was cancelled.",
    "stalled": "Grading has stalled on the site's side. The run's page says what happens next.",
}


class Command(base.Command):
    help = "Check a run and upload it to a site. The token is read from FULLPASS_TOKEN."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, help="a run folder or archive")
        parser.add_argument("--site", required=True, metavar="URL")
        parser.add_argument("--benchmark", required=True, metavar="SLUG")
        for flag in TAGS.values():
            parser.add_argument(flag, help="default: as in run.json")
        add_settings_arguments(parser)
        parser.add_argument("--publish", action="store_true", help="publish once graded")
        parser.add_argument("--wait", action="store_true", help="follow grading, print the scores")
        parser.add_argument("--missing", choices=["zero"], help="count missing tasks as zero")
        parser.add_argument("--json", action="store_true", help="print the run as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        token = os.environ.get("FULLPASS_TOKEN", "").strip()
        # A job runner's SIGTERM should clean up as Ctrl-C does.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with SiteClient(options["site"], token, self.stderr.write) as site:
                run = self._upload(site, token, options)
                if options["wait"]:
                    self.stderr.write(f"Following {run['url']}")
                    run = follow(site, run, self.stderr.write)
        except KeyboardInterrupt:
            message = "Stopped. The same command carries on from here."
            raise CommandError(message, returncode=130) from None
        except OSError as error:
            raise CommandError(f"The run could not be read or packed: {error}") from error
        finally:
            signal.signal(signal.SIGTERM, previous)
        self._report(run, options)

    def _upload(self, site: SiteClient, token: str, options: dict[str, Any]) -> dict[str, Any]:
        target, missing_as_zero = fetch_target(site, options["benchmark"]), bool(options["missing"])
        with TemporaryDirectory(prefix="fullpass-submit-") as scratch:
            archive = Path(scratch, "run.zip")
            with checked_run(options["path"], target, missing_as_zero, self._warn) as run:
                fields = _tags(options, run.manifest)
                delta = delta_of(run, target.starting_apps)
                sources = {**delta.files, "run.json": Path(scratch, "run.json")}
                sources["run.json"].write_text(run.manifest.model_dump_json())
                for path, file in sorted(sources.items()):
                    for warning in find_secrets(path, file, token):
                        self._warn(warning)
                write_archive(delta, archive)
            check_archive(archive, target, missing_as_zero)
            self.stderr.write(
                f"Packed {len(run.apps)} of {len(target.starting_apps)} tasks in "
                f"{size_in_words(archive.stat().st_size)}. Unchanged files left out: "
                f"{delta.unchanged}."
            )
            fields |= {name: options[name] for name in ("benchmark", "publish")}
            fields |= {name: options[name] for name in ("effort", "mode") if options[name]}
            fields |= {"version": target.version, "missing": options["missing"] or "refuse"}
            return send(site, archive, fields, self.stderr.write)

    def _report(self, run: dict[str, Any], options: dict[str, Any]) -> None:
        scored = options["wait"] and run["status"] == "graded"
        if options["json"]:
            self.stdout.write(json.dumps(run, indent=2))
        else:
            self.stdout.write(_summary(run) if scored else run["url"])
        if scored:
            for warning in run["warnings"]:
                self._warn(_problem(warning))
        elif options["wait"]:
            reasons = [str(_problem(error)) for error in run["errors"]]
            raise CommandError("\n".join([FAILURES[run["status"]], *reasons]))

    def _warn(self, warning: Problem) -> None:
        self.stderr.write(f"Warning: {warning}")


def _problem(reply: dict[str, str]) -> Problem:
    return Problem(reply["code"], reply["message"], reply["path"])


def _tags(options: dict[str, Any], manifest: Manifest) -> dict[str, object]:
    tags = {name: options[name] or getattr(manifest, name) for name in TAGS}
    if absent := [flag for name, flag in TAGS.items() if not tags[name]]:
        raise CommandError(f"Give {', '.join(absent)}, or put the same in the run's run.json.")
    return tags


def _summary(run: dict[str, Any]) -> str:
    scores, harness = run["scores"], run["harness"]
    lines = {
        "Model": run["model"]["name"],
        "Harness": f"{harness['name']} {harness['version']}",
        "Full-task completion": f"{scores['full_pass']:.1f}%",
        "Criterion coverage": f"{scores['strict']:.1f}% (graded {scores['graded']:.1f}%)",
        "Visibility": run["visibility"].replace("_", " "),
        "Run": run["url"],
    }
    return "\n".join(f"{name:<22}{value}" for name, value in lines.items())
