"""`fullpass doctor`."""

from typing import Any

from django.core.management import CommandError, CommandParser

from fullpass.management.base import ReportingCommand
from fullpass.operations.services import diagnose_services
from grading.doctor import diagnose
from grading.judging.model_check import check_models
from grading.options import GradingOptions
from submissions.launches.agents import survey


class Command(ReportingCommand):
    help = "Say what this machine lacks, and how to fix it."

    def add_arguments(self, parser: CommandParser) -> None:
        purpose = "try the judge, refuter and transcriber instead; this spends some tokens"
        parser.add_argument("--judge", action="store_true", help=purpose)

    def handle(self, judge: bool, **_: Any) -> None:
        options = GradingOptions.from_environment()
        if judge:
            findings = list(check_models(options.judging))
        else:
            findings = [*diagnose(options), *diagnose_services(), *survey()[0]]
        for finding in findings:
            mark = "ok" if finding.ok else "MISSING" if finding.required else "optional"
            self.stdout.write(f"{mark:<9}{finding.name}: {finding.detail}")
            if not finding.ok:
                self.stdout.write(f"{'':<9}{finding.remedy}")
        if lacking := [f.name for f in findings if f.required and not f.ok]:
            raise CommandError(f"Not ready: {', '.join(lacking)}.")
