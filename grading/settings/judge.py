"""The judge, refuter and transcriber that an operator has chosen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints
from pydantic_settings import SettingsConfigDict

from fullpass_formats.problems import InvalidInput, ProblemList
from grading.llm.endpoint import Endpoint
from grading.variables import AtLeast, Flag, Variables, WebAddress, cache_folder, expecting

ProviderAndName = Annotated[
    tuple[
        Literal["openai", "anthropic"],
        Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)],
    ],
    BeforeValidator(lambda text: text.split(":", 1)),
    expecting("openai:NAME or anthropic:NAME, where NAME is the model's"),
]
Effort = Annotated[
    Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"],
    BeforeValidator(str.lower),
    expecting("none, minimal, low, medium, high, xhigh or max"),
]


@dataclass(frozen=True)
class JudgeOptions:
    judge: Endpoint
    refuter: Endpoint
    # "evidence" is for models without tool calls.
    mode: Literal["agent", "evidence"] = "agent"
    # Model calls in one stage of one task.
    max_steps: int = 40
    # How much text evidence opens a conversation. One tool result gets a quarter of it.
    context_characters: int = 48_000
    # For one run, over all its tasks, stages and retries.
    budget_tokens: int = 200_000_000
    # Turns the speech in attached audio and video into text for the judge.
    transcriber: Endpoint | None = None
    # The folder in which its transcripts are kept. Empty keeps none.
    transcript_cache: str = ""


class ModelVariables(Variables):
    model: ProviderAndName | None = None
    url: WebAddress | None = None
    key: str = Field("", repr=False)
    images: Flag | None = None
    effort: Effort | None = None


class RefuterVariables(ModelVariables):
    model_config = SettingsConfigDict(env_prefix="FULLPASS_REFUTER_")


class TranscriberVariables(Variables):
    model_config = SettingsConfigDict(env_prefix="FULLPASS_TRANSCRIBER_")

    # The judge's form, openai:NAME, works too.
    model: Annotated[
        str,
        BeforeValidator(lambda text: text.removeprefix("openai:").strip()),
        StringConstraints(min_length=1),
        expecting("the name of a speech-to-text model, such as whisper-1"),
    ] = ""
    url: WebAddress | None = None
    key: str = Field("", repr=False)


class JudgeVariables(ModelVariables):
    """The limits hold for the refuter too."""

    model_config = SettingsConfigDict(env_prefix="FULLPASS_JUDGE_")

    mode: Annotated[Literal["agent", "evidence"], expecting("agent or evidence")] = "agent"
    steps: Annotated[int, AtLeast(2)] = JudgeOptions.max_steps
    context_characters: Annotated[int, AtLeast(1000)] = JudgeOptions.context_characters
    budget_tokens: Annotated[int, AtLeast(1)] = JudgeOptions.budget_tokens
    call_seconds: Annotated[int, AtLeast(1)] = int(Endpoint.timeout_seconds)
    output_tokens: Annotated[int, AtLeast(100)] = Endpoint.max_output_tokens


def read_judge_options(environ: Mapping[str, str]) -> JudgeOptions | None:
    """None if no judge is named, and then the judge's other variables are not read."""
    if not environ.get("FULLPASS_JUDGE_MODEL", "").strip():
        if environ.get("FULLPASS_REFUTER_MODEL", "").strip():
            message = "Name a judge too, as a refuter is named."
            raise InvalidInput.because("bad_setting", message, "FULLPASS_JUDGE_MODEL")
        return None
    problems = ProblemList()
    with problems.collecting():
        named = JudgeVariables.read(environ)
    with problems.collecting():
        named_refuter = RefuterVariables.read(environ)
    with problems.collecting():
        named_transcriber = TranscriberVariables.read(environ)
    problems.refuse_if_any()
    judge = _endpoint(named, None, environ)
    judge, refuter = (
        replace(model, timeout_seconds=named.call_seconds, max_output_tokens=named.output_tokens)
        for model in (judge, _endpoint(named_refuter, judge, environ))
    )
    return JudgeOptions(
        judge,
        refuter,
        mode=named.mode,
        max_steps=named.steps,
        context_characters=named.context_characters,
        budget_tokens=named.budget_tokens,
        transcriber=_transcriber(named_transcriber, judge, environ),
        transcript_cache=str(cache_folder(environ) / "transcripts"),
    )


def _transcriber(
    named: TranscriberVariables, judge: Endpoint, environ: Mapping[str, str]
) -> Endpoint | None:
    """With no address it is OpenAI's own, and never the judge's, which may serve no speech."""
    if not named.model:
        return None
    key = named.key or (judge.key if (judge.provider, judge.url) == ("openai", named.url) else "")
    if not key and named.url is None:
        key = environ.get("OPENAI_API_KEY", "").strip()
    return Endpoint(
        "openai", named.model, named.url, key or None, timeout_seconds=judge.timeout_seconds
    )


def _endpoint(
    named: ModelVariables, judge: Endpoint | None, environ: Mapping[str, str]
) -> Endpoint:
    """What `named` leaves unsaid is as for `judge`."""
    endpoint = Endpoint(*named.model) if named.model else judge
    assert endpoint is not None
    url, key = named.url, named.key
    # A key goes only to the provider and address that it was given for.
    if judge and judge.provider == endpoint.provider and url in (None, judge.url):
        url, key = judge.url, key or judge.key or ""
    if not key and url is None:
        key = environ.get(f"{endpoint.provider.upper()}_API_KEY", "").strip()
    sees_images = (judge or endpoint).sees_images if named.images is None else named.images
    effort = named.effort or (judge or endpoint).effort
    return replace(endpoint, url=url, key=key or None, sees_images=sees_images, effort=effort)
