"""What tells one grader from another. Boards, checkpoints and reused results all go by this."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Self

from grading.judging.prompts import prompt_digest
from grading.llm.endpoint import Endpoint
from grading.options import GradingOptions
from grading.settings.judge import JudgeOptions

CHECKS = "checks"
Settings = Mapping[str, str | float]

# The settings that apply to checks as well as judges.
TIME_LIMITS = ("page_seconds", "build_seconds")
_LONGEST_NAME = 200


@dataclass(frozen=True)
class GraderIdentity:
    """Keys, addresses, budgets and the time for one call change no verdict, and are left out."""

    mode: str = CHECKS
    judge_model: str = ""
    refuter_model: str = ""
    prompt_digest: str = ""
    # Defaults too, so that a new default makes a new grader. A new setting needs a migration that
    # gives the stored graders the value that they worked with.
    settings: Settings = field(default_factory=dict)

    @classmethod
    def of(cls, options: GradingOptions, *, judged: bool) -> Self:
        """`judged` is whether any criterion goes to the model judge that `options` names."""
        limits = {name: float(getattr(options, name)) for name in TIME_LIMITS}
        if not judged or (judging := options.judging) is None:
            return cls(settings=limits)
        return cls(
            mode=judging.mode,
            judge_model=str(judging.judge)[:_LONGEST_NAME],
            refuter_model=str(judging.refuter)[:_LONGEST_NAME],
            prompt_digest=prompt_digest(judging.mode),
            settings=limits | _judge_settings(judging),
        )

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()

    @property
    def changed_settings(self) -> Settings:
        """Those that are not today's defaults, which are enough to tell a reader which it is."""
        defaults = {name: getattr(GradingOptions, name) for name in TIME_LIMITS} | {
            "steps": JudgeOptions.max_steps,
            "context_characters": JudgeOptions.context_characters,
            "judge_output_tokens": Endpoint.max_output_tokens,
            "refuter_output_tokens": Endpoint.max_output_tokens,
        }
        return {name: value for name, value in self.settings.items() if value != defaults.get(name)}

    @property
    def settings_in_words(self) -> list[tuple[str, str]]:
        return [
            (name.replace("_", " "), value if isinstance(value, str) else f"{value:,.10g}")
            for name, value in sorted(self.changed_settings.items())
        ]

    def __str__(self) -> str:
        details = [f"{name} {value}" for name, value in self.settings_in_words]
        if self.mode == CHECKS:
            return "Tests and checks" + (f" ({', '.join(details)})" if details else "")
        details = [f"{self.mode} mode", f"prompts {self.prompt_digest[:8]}", *details]
        return f"Judge {self.judge_model}, refuter {self.refuter_model} ({', '.join(details)})"


def _judge_settings(judging: JudgeOptions) -> dict[str, str | float]:
    """A missing key means no transcriber, no effort sent or images shown, whatever the default."""
    settings: dict[str, str | float] = {"context_characters": judging.context_characters}
    # Evidence mode takes no steps.
    if judging.mode == "agent":
        settings["steps"] = judging.max_steps
    if judging.transcriber:
        settings["transcriber"] = judging.transcriber.name[:_LONGEST_NAME]
    for role, endpoint in (("judge", judging.judge), ("refuter", judging.refuter)):
        settings[f"{role}_output_tokens"] = endpoint.max_output_tokens
        if not endpoint.sees_images:
            settings[f"{role}_images"] = "off"
        if endpoint.effort:
            settings[f"{role}_effort"] = endpoint.effort
    return settings


def reuse_key(task: object, app: object, options: GradingOptions, *, judged: bool) -> str:
    """Equal for gradings that must end alike, and empty where a model judge has a say.

    `task` and `app` are any JSON that identifies all of their files, such as digests.
    """
    if judged or not options.use_checks:
        return ""
    grader = GraderIdentity.of(options, judged=False).digest
    # These put no run on another board, and can still change what an app does.
    setting = [version("fullpass"), options.sandbox, sorted(options.cdn.hosts)]
    if options.judging:
        # It may take back the passes of a flagged change.
        setting.append(str(options.judging.refuter))
    return hashlib.sha256(json.dumps([task, app, grader, setting]).encode()).hexdigest()
