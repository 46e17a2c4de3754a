"""What a provider's error means. Few give a code for it, so most are known by their wording."""

import re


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
TOO_MANY_IMAGES = _any_of(
    r"too many images|too much media|many-image requests|number of images",
    r"at most [1-9]\d* image|(maximum of|up to|more than) \d+ images|images.{0,30}exceeds? the",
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
BAD_KEY = _any_of(r"api.key.(not valid|invalid)|(invalid|incorrect|valid) api.key")
EFFORT = _any_of(r"\beffort\b|reasoning_effort")
BAD_SETTING = _any_of(
    EFFORT.pattern,
    r"unsupported (parameter|value)|response_format|output_config",
    r"model.{0,80}(not found|not exist)|(invalid|unknown|not a valid) model|api.version",
)
NO_CREDIT = _any_of(r"insufficient_quota|credit balance|billing_(error|hard_limit)")


def without_keys(words: str, *keys: str) -> str:
    for key in keys:
        # A shorter one is a placeholder, and would match ordinary words.
        if len(key) > 4:
            words = words.replace(key, "[key]")
    # OpenAI quotes a wrong key with its middle starred out.
    return re.sub(r"\bsk-[\w*-]+", "[key]", words)
