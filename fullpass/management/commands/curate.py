"""`fullpass curate`: turn conversation logs into draft tasks, with no site."""

from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from authoring.curate.curation import Curation, CurationOptions, curate
from authoring.curate.queries import DROPPED_FILE
from fullpass.management import base
from fullpass_client.terminal import stoppable
from grading.options import GradingOptions
from grading.sandbox.monitor import core_count

STEPS = ("queries", "deduplicated", "filtered", "selected", "recovered", "written")


class Command(base.ReportingCommand):
    help = "Turn conversation logs into draft tasks, with no site."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("logs", nargs="+", type=Path, metavar="LOG", help="a file or folder")
        parser.add_argument(
            "--out", type=Path, required=True, metavar="DIR", help="the benchmark folder to write"
        )
        parser.add_argument(
            "--repository",
            type=Path,
            metavar="DIR",
            help="where the transcripts' commits are (default: where each harness ran)",
        )
        parser.add_argument(
            "--refine", action="store_true", help="have the judge model refine filters and ranks"
        )
        parser.add_argument(
            "--draft-criteria", action="store_true", help="have the judge model draft criteria"
        )

    def handle(self, *, logs: list[Path], out: Path, **given: Any) -> None:
        options = CurationOptions(
            GradingOptions.from_environment(),
            repository=given["repository"],
            refine=given["refine"],
            draft_criteria=given["draft_criteria"],
            jobs=min(4, core_count()),
        )
        with stoppable("Stopped. Finished drafts are kept."):
            self._summarise(curate(logs, out, options, self.stderr.write), out)

    def _summarise(self, curation: Curation, out: Path) -> None:
        funnel, write = curation.funnel, self.stdout.write
        for step in STEPS:
            write(f"{step:<13}{getattr(funnel, step):>9,}")
        write(f"\nDecided by rules{f', refined by {funnel.model}' if funnel.model else ''}.")
        if funnel.failed_before_share is not None:
            write(f"Of those selected, {funnel.failed_before_share:.1%} had failed before.")
        if curation.reasons:
            counts = ", ".join(f"{why} {n:,}" for why, n in curation.reasons.most_common())
            write(f"Dropped: {counts}. Each is in {out / DROPPED_FILE}.")
        if funnel.written:
            write(
                f"Read each draft.json in {out / 'cases'} and complete the rubric.json beside it. "
                f"Then run: fullpass benchmark approve {out}"
            )
