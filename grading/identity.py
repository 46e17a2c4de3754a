"""What tells one grader from another. Boards, checkpoints and reused results all go by this."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from grading.judging.options import JudgeOptions
from grading.judging.prompts import prompt_digest
from grading.llm.endpoint import Endpoint
from grading.options import GradingOptions

CHECKS = "checks"
Settings = Mapping[str, str | float]

# The settings that apply to checks as well as judges.
TIME_LIMITS = ("page_seconds", "build_seconds")
_IMAGE_SETTINGS = ("judge_images", "refuter_images")
_LONGEST_NAME = 200


@dataclass(frozen=True)
class GraderIdentity:
    """Keys, addresses, budgets and the time for one call change no verdict, and are left out."""

    mode: str = CHECKS
    judge_model: str = ""
    refuter_model: str = ""
    prompt_digest: str = ""
    # Only those that differ from their default, so that a new setting renames no grader.
    settings: Settings = field(default_factory=dict)

    @classmethod
    def of(cls, options: GradingOptions, *, judged: bool) -> Self:
        """`judged` is whether any criterion goes to the model judge that `options` names."""
        limits = {
            name: float(getattr(options, name))
            for name in TIME_LIMITS
            if getattr(options, name) != getattr(GradingOptions, name)
        }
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
        """Released slugs end in the start of this, so the layout of the first two items stays."""
        models = {
            "judge_model": self.judge_model,
            "refuter_model": self.refuter_model,
            "mode": self.mode,
            "prompt_digest": self.prompt_digest,
        }
        sees_images = [name not in self.settings for name in _IMAGE_SETTINGS]
        others = sorted(item for item in self.settings.items() if item[0] not in _IMAGE_SETTINGS)
        return hashlib.sha256(json.dumps([models, sees_images, *others]).encode()).hexdigest()

    @property
    def settings_in_words(self) -> list[tuple[str, str]]:
        return [
            (name.replace("_", " "), value if isinstance(value, str) else f"{value:,.10g}")
            for name, value in sorted(self.settings.items())
        ]

    def __str__(self) -> str:
        details = [f"{name} {value}" for name, value in self.settings_in_words]
        if self.mode == CHECKS:
            return "Tests and checks" + (f" ({', '.join(details)})" if details else "")
        details = [f"{self.mode} mode", f"prompts {self.prompt_digest[:8]}", *details]
        return f"Judge {self.judge_model}, refuter {self.refuter_model} ({', '.join(details)})"


def _judge_settings(judging: JudgeOptions) -> dict[str, str | float]:
    settings: dict[str, str | float] = {}
    # Evidence mode takes no steps.
    if judging.mode == "agent" and judging.max_steps != JudgeOptions.max_steps:
        settings["steps"] = judging.max_steps
    if judging.context_characters != JudgeOptions.context_characters:
        settings["context_characters"] = judging.context_characters
    if judging.transcriber:
        settings["transcriber"] = judging.transcriber.name[:_LONGEST_NAME]
    for role, endpoint in (("judge", judging.judge), ("refuter", judging.refuter)):
        if not endpoint.sees_images:
            settings[f"{role}_images"] = "off"
        if endpoint.effort:
            settings[f"{role}_effort"] = endpoint.effort
        if endpoint.max_output_tokens != Endpoint.max_output_tokens:
            settings[f"{role}_output_tokens"] = endpoint.max_output_tokens
    return settings
