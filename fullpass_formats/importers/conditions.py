"""The options of a run that change what it is, as harnesses' files and tables name them."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from fullpass_formats.control_characters import one_line
from fullpass_formats.importers.shapes import StatedTags
from fullpass_formats.runs.run_settings import EFFORT_LENGTH, RunSettings

_EFFORT = ("reasoning_effort", "effort", "thinking_level", "model_reasoning_effort")
# Each name under which a row shows a condition, and the others that it goes by.
_NAMES = {
    "time_limit": """time_limit_s time_limit_seconds timeout_s timeout_sec timeout_seconds
        agent_timeout_sec override_timeout_sec global_agent_timeout_sec""",
    "max_time_limit": "max_timeout_sec",
    "working_limit": "",
    "timeout_multiplier": "global_timeout_multiplier agent_timeout_multiplier",
    "max_turns": "max_steps max_episodes max_iterations step_limit turn_limit",
    "message_limit": "",
    "token_limit": "",
    "cost_limit": "max_budget_usd",
    "thinking_budget": "max_thinking_tokens thinking_tokens reasoning_tokens budget_tokens",
    "temperature": "",
    "cpus": "override_cpus",
    "memory_mb": "override_memory_mb",
    "edit_format": "",
    "editor_model": "",
}
CONDITIONS = {key: name for name, others in _NAMES.items() for key in (name, *others.split())}
# In a table, these columns count what a task used.
USAGE_COLUMNS = frozenset({"thinking_tokens", "reasoning_tokens", "memory_mb", "cpus"})
# Holds a digest of all the options that are not known by name.
OTHER_OPTIONS = "other_options"
# These differ between equal runs, and may be secret.
_INCIDENTAL = re.compile(
    r"key|token$|secret|password|credential|header|url|proxy|base$|dir$|path$|seed", re.IGNORECASE
)


def with_conditions(claim: StatedTags, options: Mapping[str, Any]) -> StatedTags:
    """Of two options for one condition, the later wins."""
    effort, conditions = claim.settings.effort, dict(claim.conditions)
    for key, value in options.items():
        if text := _as_text(value):
            if key in _EFFORT:
                effort = text
            elif key in CONDITIONS:
                conditions[CONDITIONS[key]] = text
    if conditions.get("timeout_multiplier") == "1":
        del conditions["timeout_multiplier"]
    settings = RunSettings.typed(effort, claim.settings.mode)
    return replace(claim, settings=settings, conditions=tuple(sorted(conditions.items())))


def without_secrets(options: Any) -> dict[str, Any]:
    """The options that are known by name, and a digest of the rest, which can hold keys."""
    if not isinstance(options, dict):
        return {}
    known = {*_EFFORT, *CONDITIONS, OTHER_OPTIONS}
    kept = {key: value for key, value in options.items() if key in known and _as_text(value)}
    others = {
        key: value
        for key, value in options.items()
        if key not in kept and value is not None and not _INCIDENTAL.search(key)
    }
    return kept | {OTHER_OPTIONS: digest_of(others)[:12]} if others else kept


def summary_of(given: Any) -> str:
    """Names a list of skills or servers, or an object of variables, with no value that is secret.

    A digest tells apart two that have the same names. A summary is its own summary.
    """
    if not isinstance(given, list | dict):
        return _as_text(given)
    if isinstance(given, dict):
        items = [{"name": k, "value": v} for k, v in given.items() if not _INCIDENTAL.search(k)]
    else:
        items = [item if isinstance(item, dict) else {"name": item} for item in given]
    names = sorted(PurePosixPath(str(item.get("name"))).name for item in items)
    kept = [{k: v for k, v in item.items() if not _INCIDENTAL.search(k)} for item in items]
    digest = digest_of(sorted(map(digest_of, kept)))[:6]
    shown = one_line(" + ".join(names))[: EFFORT_LENGTH - len(digest) - 2].rstrip()
    return f"{shown} #{digest}" if items else ""


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def _as_text(value: Any) -> str:
    """A number has one spelling, so that 600 and 600.0 share a row."""
    if type(value) not in (int, float, str):
        return ""
    text = " ".join(str(value).split())
    if re.fullmatch(r"\d{1,12}(\.\d+)?", text):
        return f"{float(text):.12g}"
    return text if len(text) <= EFFORT_LENGTH and text.isprintable() else ""
