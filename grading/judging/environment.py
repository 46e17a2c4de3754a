"""Read the choice of judge and refuter from FULLPASS_JUDGE_* and FULLPASS_REFUTER_*."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal
from urllib.parse import urlsplit

from fullpass_formats.problems import Problem
from grading.judging.options import JudgeOptions
from grading.llm.endpoint import Endpoint

_PROVIDERS: dict[str, Literal["openai", "anthropic"]] = {
    "openai": "openai",
    "anthropic": "anthropic",
}
# Each variable's field, and its least value.
_COUNTS = {
    "FULLPASS_JUDGE_STEPS": ("max_steps", 2),
    "FULLPASS_JUDGE_CONTEXT_CHARACTERS": ("context_characters", 1000),
    "FULLPASS_JUDGE_BUDGET_TOKENS": ("budget_tokens", 1),
}
_CALL_COUNTS = {
    "FULLPASS_JUDGE_CALL_SECONDS": ("timeout_seconds", 1),
    "FULLPASS_JUDGE_OUTPUT_TOKENS": ("max_output_tokens", 100),
}


def read_judge_options(environ: Mapping[str, str], problems: list[Problem]) -> JudgeOptions | None:
    """None if no judge is named. Each bad setting is added to `problems`."""
    settings = _Settings(environ, problems)
    if not settings.text("FULLPASS_JUDGE_MODEL"):
        if settings.text("FULLPASS_REFUTER_MODEL"):
            settings.refuse("FULLPASS_JUDGE_MODEL", "Name a judge too, as a refuter is named.")
        return None
    judge = settings.endpoint("FULLPASS_JUDGE", None)
    refuter = settings.endpoint("FULLPASS_REFUTER", judge)
    values: dict[str, Any] = {"mode": settings.choice("FULLPASS_JUDGE_MODE", "agent", "evidence")}
    values |= settings.counts(_COUNTS)
    per_call = settings.counts(_CALL_COUNTS)
    if judge is None or refuter is None:
        return None
    return JudgeOptions(replace(judge, **per_call), replace(refuter, **per_call), **values)


class _Settings:
    def __init__(self, environ: Mapping[str, str], problems: list[Problem]) -> None:
        self._environ, self._problems = environ, problems

    def text(self, variable: str) -> str:
        return self._environ.get(variable, "").strip()

    def refuse(self, variable: str, message: str) -> None:
        self._problems.append(Problem("bad_setting", message, variable))

    def counts(self, variables: Mapping[str, tuple[str, int]]) -> dict[str, Any]:
        values = {}
        for variable, (field, least) in variables.items():
            if text := self.text(variable).replace("_", ""):
                if text.isdecimal() and len(text) < 19 and int(text) >= least:
                    values[field] = int(text)
                else:
                    self.refuse(variable, f"Give a whole number of {least} or more, not {text!r}.")
        return values

    def choice(self, variable: str, default: str, other: str) -> str:
        text = self.text(variable) or default
        if text not in (default, other):
            self.refuse(variable, f"Give {default} or {other}, not {text!r}.")
        return text

    def endpoint(self, prefix: str, judge: Endpoint | None) -> Endpoint | None:
        endpoint = self._model(f"{prefix}_MODEL") if self.text(f"{prefix}_MODEL") else judge
        if endpoint is None:
            return None
        url, key = self._url(f"{prefix}_URL"), self.text(f"{prefix}_KEY")
        # A key goes only to the provider and address that it was given for.
        if judge and judge.provider == endpoint.provider and url in (None, judge.url):
            url, key = judge.url, key or judge.key or ""
        if not key and url is None:
            key = self.text(f"{endpoint.provider.upper()}_API_KEY")
        usual = ("0", "1") if judge and not judge.sees_images else ("1", "0")
        sees_images = self.choice(f"{prefix}_IMAGES", *usual) == "1"
        return replace(endpoint, url=url, key=key or None, sees_images=sees_images)

    def _model(self, variable: str) -> Endpoint | None:
        provider, _, name = self.text(variable).partition(":")
        if provider in _PROVIDERS and name.strip():
            return Endpoint(_PROVIDERS[provider], name.strip())
        self.refuse(variable, "Give openai:NAME or anthropic:NAME, where NAME is the model's.")
        return None

    def _url(self, variable: str) -> str | None:
        if not (text := self.text(variable)):
            return None
        try:
            url = urlsplit(text)
            usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
            usable = usable and "@" not in url.netloc
        except ValueError:
            usable = False
        if not usable:
            # The value is not quoted back, as it may hold a password.
            self.refuse(variable, "Give an http or https address with no user name or password.")
        return text
