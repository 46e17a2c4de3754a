"""`fullpass worker`."""

from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from fullpass.management.base import SiteCommand
from fullpass.startup.supervisor import (
    Supervisor,
    replace_process,
    stop_signal,
    worker_command,
    worker_commands,
)
from fullpass.startup.sweeping import keep_sweeping
from grading.doctor import diagnose, require_linux
from grading.environments.engine import has_engine
from grading.options import GradingOptions
from submissions.models import Job


class Command(SiteCommand):
    help = "Run workers alone."
    waits_seconds = 120

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--queue",
            choices=[*Job.Queue.values, Job.AGENTS],
            help="grading takes containers too, if it has an engine (default: all, and the sweep)",
        )

    def handle(self, *, queue: str | None, **_: Any) -> None:
        if queue == Job.Queue.CONTAINERS and not has_engine():
            raise CommandError("There is no container engine. Install Podman, or set DOCKER_HOST.")
        if queue == Job.AGENTS and not settings.LAUNCH_CONFIG:
            raise CommandError("Set FULLPASS_LAUNCH_CONFIG to the file of models and harnesses.")
        if queue != Job.Queue.VALIDATION:
            _require_grading_programs()
        if queue:
            replace_process(worker_command(queue))
        stop = stop_signal()
        with Supervisor(worker_commands()) as supervisor:
            keep_sweeping(stop, supervisor.restart_ended)


def _require_grading_programs() -> None:
    """Refuse to start a worker that cannot grade: it would take jobs from workers that can."""
    require_linux()
    options = GradingOptions.from_environment()
    if not options.sandbox:
        raise CommandError("A worker never runs without the sandbox. Unset FULLPASS_NO_SANDBOX.")
    lacking = [finding for finding in diagnose(options) if finding.required and not finding.ok]
    if lacking:
        reasons = (f"{finding.name}: {finding.detail}\n  {finding.remedy}" for finding in lacking)
        raise CommandError("\n".join(["This worker refuses to grade.", *reasons]))
