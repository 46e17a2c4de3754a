"""The two settings that forms and commands take, spelled so that equal ones share a row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

MODES = {"agentic": "Agentic", "single_pass": "Single pass"}
EFFORT_LENGTH = 40


@dataclass(frozen=True)
class RunSettings:
    """Empty where not stated."""

    effort: str = ""
    mode: str = ""

    @classmethod
    def typed(cls, effort: str | None, mode: str | None) -> "RunSettings":
        effort, mode = (" ".join((text or "").casefold().split()) for text in (effort, mode))
        return cls(effort, re.sub("[ -]", "_", mode))

    def stated(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if value}


def respelled(settings: dict[str, Any]) -> dict[str, Any]:
    """Any settings, with these two as a form would give them."""
    texts = {name: value for name, value in settings.items() if isinstance(value, str)}
    return settings | RunSettings.typed(texts.get("effort"), texts.get("mode")).stated()


def settings_text(settings: Mapping[str, object]) -> str:
    """Such as "effort high, single pass"."""
    return ", ".join(
        str(value).replace("_", " ") if name == "mode" else f"{name.replace('_', ' ')} {value}"
        for name, value in settings.items()
    )
