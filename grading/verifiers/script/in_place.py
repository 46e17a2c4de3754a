"""Verify a task where its agent ran, for when a process has to be left running.

Whatever runs there can read the hidden tests from then on, so the agent must get no further turn.
"""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from fullpass_formats.benchmarks.harbor_config import MAIN_SERVICE
from grading.environments.containers.container import Container
from grading.environments.containers.harbor import HarborEnvironments
from grading.faults import AppTimeout
from grading.sandbox.soundness import on_sound_machine
from grading.verifiers.script.refutation import SecondPass, SecondRun
from grading.verifiers.script.trials import TESTS, StepResult, Trial, Variant, verify_step


class InPlace(BaseModel):
    """Both passes. `grade_task` makes a grade of them, with its controls."""

    first: Trial
    second: SecondRun


def verify_in_place(
    task: HarborEnvironments, containers: Mapping[str, Container], record: Path
) -> None:
    [step], main = task.steps, containers[MAIN_SERVICE]

    def verify(variant: Variant) -> Trial:
        # The reports of one pass must not be taken for the next one's.
        main.delete([TESTS, f"{main.logs}/"])
        try:
            return Trial([verify_step(task, containers, step, variant)])
        except AppTimeout:
            return Trial([StepResult(step.name, exceeded="disk")])

    first = on_sound_machine(lambda: verify(Variant()), lambda trial: trial.reward < 1)
    found = InPlace(first=first, second=SecondPass(task).run(verify))
    (draft := record.with_suffix(".draft")).write_text(found.model_dump_json(), encoding="utf-8")
    draft.replace(record)
