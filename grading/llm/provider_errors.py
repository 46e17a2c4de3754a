"""What a provider's error means, and whether trying again can help.

The status decides wherever it can. But providers give a 400 for a full context, a content filter
and a spending cap alike, and many send no code with it. So wording is read where it changes what
is done next. A refusal that is not known here is never a verdict, and waits for a maintainer.
"""

import re

from grading.faults import (
    ContentFiltered,
    JudgeMisconfigured,
    JudgeUnavailable,
    PlatformFault,
    RequestRefused,
)
from grading.llm.endpoint import Address, Endpoint
from grading.llm.messages import ContextOverflow


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


OVERFLOW = _any_of(
    r"context_length_exceeded|exceeds? (the |your |model.s )*context (window|length|limit)",
    r"prompt (is )?too long|input is too long|too many (input|total) .*tokens",  # Claude, Bedrock
    r"maximum (context|model|prompt) length|longer than the model.s context",  # vLLM, xAI, SGLang
    r"exceed_context_size|available context size|context size has been exceeded",  # llama.cpp
    r"input token count.{0,40}exceeds|input tokens exceed",  # Gemini, OpenAI
    r"exceeded model token limit|range of input length should be",  # Kimi, Qwen
    r"reduce the length of the messages|context window exceeds",  # Groq, MiniMax
    r"context length of only|context.?window.?exceeded|context.?overflow",  # LM Studio, harnesses
    r"request_too_large|request (entity )?too large(?! for)|string_above_max_length",
)
NO_IMAGES = _any_of(
    r"(not|n't) support.{0,20}(image|vision|multi.?modal)|no endpoints found that support image",
    r"(image|vision|multi.?modal)[\w ]{0,20} (not|only) supported|not a multi.?modal model",
    r"unknown variant .image_url|at most 0 image|missing data required for image",
)
NO_TOOLS = _any_of(
    r"(not|n't) support (tool|function)|no endpoints found that support tool",
    r"(tools?|function call\w*|tool (use|call\w*)) (is |are )?not supported",
    r"enable-auto-tool-choice|tools param requires",  # vLLM, llama.cpp
)
WANTS_RESPONSES = _any_of(r"\bv1/responses|\bresponses api")
CONTENT_FILTER = _any_of(
    r"content.?filter|content.management.policy|content.policy|usage.polic(y|ies)",
    r"prohibited_content|data_?inspection_?failed|content exists risk|considered high risk",
    r"(cyber|bio).policy|safety system|requires moderation|(input|prompt) was flagged",
    r"limited access to this content",
)
# The provider counts the reply cap towards a limit that one request must fit in.
OVER_RATE_LIMIT = _any_of(r"request too large for")
REPLY_CAP = _any_of(
    r"max_?(completion_|output_?|new_)?tokens|\d in the (completion|output)|\d output tokens",
    OVER_RATE_LIMIT.pattern,
)
NEWER_CAP_NAME = _any_of(r"max_completion_tokens\W+instead")
NO_SCHEMA = _any_of(
    r"response_format.{0,30} is unavailable|json_schema.{0,40}not supported",  # DeepSeek, OpenAI
)
NO_REASONING_STATE = _any_of(r"encrypted content is not supported")
EFFORT = _any_of(r"\beffort\b|reasoning_effort")
# Gemini refuses a key with a 400. The rest are error codes.
_BAD_SETTING = _any_of(
    EFFORT.pattern, r"api key not valid|valid api key|unsupported_(parameter|value)|model_not_found"
)
NO_CREDIT = _any_of(r"insufficient_quota|credit balance|billing_(error|hard_limit)")
SPENDING_CAP = _any_of(
    r"budget_?exceeded|budget has been exceeded",  # LiteLLM
    r"usage limits?\b|spend(ing)? (limit|cap)|key limit exceeded",  # Anthropic, Gemini, OpenRouter
)
# The status of an error that came inside a successful response.
IN_A_REPLY = 200

# The SDKs do not validate a successful body, so reading one that is no reply raises any of these.
NOT_A_REPLY = (AttributeError, LookupError, TypeError, ValueError)

_DETAIL_CHARACTERS = 2000
# Settings that the server refuses on every task. Each is named with its remedy.
_WRONG_SETTINGS = (
    (NO_IMAGES, "a picture. For a model that cannot see, set FULLPASS_JUDGE_IMAGES=0"),
    (NO_TOOLS, "our tools. For a model without tool calls, set FULLPASS_JUDGE_MODE=evidence"),
    (REPLY_CAP, "the reply cap. Lower FULLPASS_JUDGE_OUTPUT_TOKENS"),
    (_BAD_SETTING, "a setting, such as the API key, the model's name or FULLPASS_JUDGE_EFFORT"),
)


def words_of(error: Exception) -> str:
    body = str(getattr(error, "body", None) or error.__cause__ or "")
    return str(error) if body in str(error) else f"{error} {body}"


def failure_for(
    endpoint: Endpoint, key: str, status: int | None, words: str, answered: bool
) -> Exception:
    """`status` is None if nothing answered. Raise the result `from None`, as errors hold keys.

    `answered` is whether the server took an earlier request of this conversation. A refusal after
    that is not about the settings, and trying again would pay for the earlier calls again.
    """
    detail = detail_of(endpoint, key, words)
    if status is None or _is_about_the_account(status, words):
        return fault_by_status("judge", status, words, detail, answered)
    if status in (413, 429) or OVERFLOW.search(words):
        return ContextOverflow(detail)
    if status < 500 and CONTENT_FILTER.search(words):
        return ContentFiltered("The judge's content filter stopped this task.", detail)
    for wording, what in () if answered or status in (IN_A_REPLY, 401, 403) else _WRONG_SETTINGS:
        # llama.cpp refuses pictures and tools with a 500.
        if wording.search(words) and (status < 500 or wording in (NO_IMAGES, NO_TOOLS)):
            return JudgeMisconfigured(f"The judge's server rejected {what}.", detail)
    return fault_by_status("judge", status, words, detail, answered)


def fault_by_status(
    role: str, status: int | None, words: str, detail: str, answered: bool = False
) -> PlatformFault:
    """For any call to a model, an agent's too. `role` is what messages call it, such as "judge".

    A spending cap is an outage, since it lifts with the next period. A 403 from a server that has
    `answered` is about this request, as from a firewall or a moderator, and not about the key.
    """
    if status is None:
        return JudgeUnavailable(f"The {role} could not be reached, or took too long.", detail)
    if SPENDING_CAP.search(words):
        return JudgeUnavailable(f"The {role}'s account has reached its spending cap.", detail)
    if status == 402 or NO_CREDIT.search(words):
        return JudgeMisconfigured(f"The {role}'s account has no credit left.", detail)
    if status == 429:
        return JudgeUnavailable(f"The {role} is limiting our requests.", detail)
    if status == IN_A_REPLY:
        return JudgeUnavailable(f"The {role}'s server failed in the middle of a reply.", detail)
    if status in (408, 409) or not 400 <= status < 500:
        return JudgeUnavailable(f"The {role} is overloaded or down (HTTP {status}).", detail)
    if status == 401 or (status == 403 and not answered):
        return JudgeMisconfigured(f"The {role}'s server did not accept our API key.", detail)
    if status in (404, 405) and not answered:
        return JudgeMisconfigured(f"The {role}'s model name or address is wrong.", detail)
    return RequestRefused(f"The {role}'s server rejected a request (HTTP {status}).", detail)


def cannot_pay(status: int, words: str) -> bool:
    return status == 402 or bool(SPENDING_CAP.search(words) or NO_CREDIT.search(words))


def _is_about_the_account(status: int, words: str) -> bool:
    return cannot_pay(status, words) or (status == 429 and not OVER_RATE_LIMIT.search(words))


def not_a_reply(endpoint: Endpoint, key: str, received: object) -> JudgeUnavailable:
    message = "The judge's server sent something that is not a model's reply."
    return JudgeUnavailable(message, detail_of(endpoint, key, repr(received)))


def detail_of(endpoint: Endpoint, key: str, words: str) -> str:
    query = Address.of(endpoint).query
    secrets = [value for name, value in query.items() if name != "api-version"]
    return f"{endpoint}: {without_keys(words, key, *secrets)[:_DETAIL_CHARACTERS]}"


def without_keys(words: str, *keys: str) -> str:
    for key in keys:
        # A shorter one is a placeholder, and would match ordinary words.
        if len(key) > 4:
            words = words.replace(key, "[key]")
    # OpenAI quotes a wrong key with its middle starred out.
    return re.sub(r"\bsk-[\w*-]+", "[key]", words)
