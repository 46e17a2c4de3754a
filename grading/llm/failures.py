"""Turn a failed call into a fault that says whether trying again can help."""

from grading.faults import ContentFiltered, JudgeMisconfigured, JudgeUnavailable, RequestRefused
from grading.llm import provider_errors as known
from grading.llm.connection import Address
from grading.llm.endpoint import Endpoint
from grading.llm.messages import ContextOverflow, TooManyImages

# The SDKs do not validate a successful body, so reading one that is no reply raises any of these.
NOT_A_REPLY = (AttributeError, LookupError, TypeError, ValueError)

_DETAIL_CHARACTERS = 2000
# Settings that the server refuses on every task. Each is named with its remedy.
_WRONG_SETTINGS = (
    (known.NO_IMAGES, "a picture. For a model that cannot see, set FULLPASS_JUDGE_IMAGES=0"),
    (known.NO_TOOLS, "our tools. For a model without tool calls, set FULLPASS_JUDGE_MODE=evidence"),
    (known.REPLY_CAP, "the reply cap. Lower FULLPASS_JUDGE_OUTPUT_TOKENS"),
    (known.BAD_SETTING, "a setting, such as the model's name or FULLPASS_JUDGE_EFFORT"),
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
    if status is None:
        return JudgeUnavailable("The judge could not be reached, or took too long.", detail)
    if status == 402 or known.NO_CREDIT.search(words):
        return JudgeMisconfigured("The judge's account has no credit left.", detail)
    if status == 429 and not known.OVER_RATE_LIMIT.search(words):
        return JudgeUnavailable("The judge is limiting our requests.", detail)
    if known.TOO_MANY_IMAGES.search(words):
        return TooManyImages(detail)
    if status in (413, 429) or known.OVERFLOW.search(words):
        return ContextOverflow(detail)
    if status < 500 and known.CONTENT_FILTER.search(words):
        return ContentFiltered("The judge's content filter stopped this task.", detail)
    for wording, what in () if answered or status in (401, 403) else _WRONG_SETTINGS:
        # llama.cpp refuses pictures and tools with a 500.
        if wording.search(words) and (status < 500 or wording in (known.NO_IMAGES, known.NO_TOOLS)):
            return JudgeMisconfigured(f"The judge's server rejected {what}.", detail)
    if status in (408, 409) or status >= 500:
        return JudgeUnavailable(f"The judge is overloaded or down (HTTP {status}).", detail)
    if status == 401 or (status == 403 and not answered) or known.BAD_KEY.search(words):
        return JudgeMisconfigured("The judge's server did not accept our API key.", detail)
    if status in (404, 405) and not answered:
        return JudgeMisconfigured("The judge's model name or address is wrong.", detail)
    return RequestRefused(f"The judge's server rejected a request (HTTP {status}).", detail)


def not_a_reply(endpoint: Endpoint, key: str, received: object) -> JudgeUnavailable:
    message = "The judge's server sent something that is not a model's reply."
    return JudgeUnavailable(message, detail_of(endpoint, key, repr(received)))


def detail_of(endpoint: Endpoint, key: str, words: str) -> str:
    query = Address.of(endpoint).query
    secrets = [value for name, value in query.items() if name != "api-version"]
    return f"{endpoint}: {known.without_keys(words, key, *secrets)[:_DETAIL_CHARACTERS]}"
