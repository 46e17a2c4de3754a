"""What the real providers add to a reply, and what they refuse, by the model's name.

docs/judging.md gives the source of each rule.
"""

import email
import hashlib
import io
import json
import wave

_CHAT, _RESPONSES = "openai", "responses"


class Refused(Exception):
    """The provider would answer 400 with these words."""


def require(holds, words):
    if not holds:
        raise Refused(words)


def check(api, body):
    {_CHAT: _check_chat, _RESPONSES: _check_responses, "anthropic": _check_messages}[api](body)


def uploaded_sound(content_type, sent):
    """The file in a transcription request, which must be WAV, as whisper.cpp has it."""
    form = email.message_from_bytes(f"Content-Type: {content_type}\n\n".encode() + sent)
    parts = {p.get_param("name", header="content-disposition"): p for p in form.get_payload()}
    require("model" in parts, "You must provide a model parameter.")
    require(parts["response_format"].get_payload() == "json", "This model writes only json.")
    require(parts["file"].get_filename().endswith(".wav"), "Invalid file format.")
    wav = parts["file"].get_payload(decode=True)
    require(len(wav) <= 25 * 2**20, "Maximum content size limit exceeded.")
    with wave.open(io.BytesIO(wav)) as sound:
        require(sound.getnframes() >= sound.getframerate() / 10, "Audio file is too short.")
    return wav


def add_reasoning(api, body, reply):
    """Give the reply the reasoning state that this model's provider would."""
    model = body["model"]
    if api == _RESPONSES:
        state = {"encrypted_content": "sealed"} if body.get("include") else {}
        if model.startswith("gpt-6"):
            reply["output"].insert(0, {"type": "reasoning", "id": "rs_1", "summary": [], **state})
    elif api == "anthropic":
        if model.startswith(("claude", "kimi")):
            signature = _signature(body, len(body["messages"]))
            reply["content"].insert(0, {"type": "thinking", "thinking": "", "signature": signature})
    else:
        message = reply["choices"][0]["message"]
        if model.startswith("gemini") and message["tool_calls"]:
            signed = {"google": {"thought_signature": "signed"}}
            message["tool_calls"][0]["extra_content"] = signed
        if model.startswith(("deepseek", "kimi")):
            # They sometimes think nothing, and still want the field back.
            message["reasoning_content"] = "Hmm." if message["tool_calls"] else ""
        if model.startswith("anthropic/"):
            signature = _signature(body, len(body["messages"]))
            message["reasoning_details"] = [
                {"format": "anthropic-claude-v1", "signature": signature}
            ]


def _signature(body, messages):
    """Covers everything before a reply, but for the marks that say what to cache."""

    def unmarked(value):
        if isinstance(value, dict):
            return {key: unmarked(item) for key, item in value.items() if key != "cache_control"}
        return list(map(unmarked, value)) if isinstance(value, list) else value

    before = unmarked([body.get("system"), body.get("tools"), body["messages"][:messages]])
    return hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()


def _check_signature(body, position, signature):
    words = (
        "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
    )
    require(signature == _signature(body, position), words)


def _check_chat(body):
    model, messages = body["model"], body["messages"]
    if model.startswith("gpt-6"):
        newer = (
            "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
        require("max_tokens" not in body, f"Unsupported parameter: {newer}")
        require(
            not body.get("tools"),
            f"Function tools with reasoning_effort are not supported for {model} in "
            "/v1/chat/completions. To use function tools, use /v1/responses.",
        )
    if model.startswith("deepseek") and (wanted := body.get("response_format")):
        require(wanted["type"] != "json_schema", "This response_format type is unavailable now")
        require("json" in json.dumps(messages).lower(), "Prompt must contain the word 'json'.")
    unanswered = set()
    for position, message in enumerate(messages):
        if message["role"] == "tool":
            require(isinstance(message["content"], str), "A tool message takes only text.")
            require(message["tool_call_id"] in unanswered, "A tool message must follow its call.")
            unanswered.remove(message["tool_call_id"])
            continue
        require(not unanswered, "Each tool call must be followed by its tool message.")
        if message["role"] != "assistant":
            continue
        calls = message.get("tool_calls", [])
        unanswered = {call["id"] for call in calls}
        if model.startswith("gemini") and calls:
            signature = calls[0].get("extra_content", {}).get("google", {}).get("thought_signature")
            require(signature == "signed", "Function call is missing a thought_signature.")
        if model.startswith(("deepseek", "kimi")):
            words = "The `reasoning_content` in the thinking mode must be passed back to the API."
            require(message.get("reasoning_content"), words)
        for detail in message.get("reasoning_details", []):
            _check_signature(body, position, detail["signature"])
    require(not unanswered, "Each tool call must be followed by its tool message.")


def _check_responses(body):
    require(body.get("store") is False, "This organization does not allow stored responses.")
    reasons = body["model"].startswith("gpt-6")
    require(
        reasons or not body.get("include"), "Encrypted content is not supported with this model."
    )
    for tool in body.get("tools", []):
        schema = tool["parameters"]
        complete = set(schema.get("required", [])) == set(schema["properties"])
        require(tool.get("strict") is False or complete, "'required' must list every property.")
    items = body["input"]
    kinds = [item.get("type", "message") for item in items]
    for position, item in enumerate(items):
        if kinds[position] == "reasoning":
            require(item.get("encrypted_content") == "sealed", "Item with id 'rs_1' not found.")
            followed = "id" in items[position + 1]
            require(followed, "Item 'rs_1' was provided without its required following item.")
        elif kinds[position] == "function_call":
            outputs = [other["call_id"] for other in items[position:] if "output" in other]
            require(item["call_id"] in outputs, "No tool output found for function call.")
            before = next(other for other in reversed(items[:position]) if "name" not in other)
            thought = before.get("type") in ("reasoning", "message")
            require(thought or not reasons, "A call was provided without its 'reasoning' item.")


def _check_messages(body):
    require(json.dumps(body).count('"cache_control"') <= 4, "At most 4 blocks may be cached.")
    unanswered = []
    for position, message in enumerate(body["messages"]):
        blocks = message["content"]
        require(message["role"] == ("user", "assistant")[position % 2], "Roles must alternate.")
        results = [block.get("tool_use_id") for block in blocks[: len(unanswered)]]
        require(results == unanswered, "`tool_use` ids were found without `tool_result` blocks.")
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if body["model"].startswith("kimi") and unanswered:
            require(blocks[0]["type"] == "thinking", "A tool call came back without its thinking.")
        for block in blocks:
            require(block.get("text", "text").strip(), "Text blocks must not be blank.")
            if block["type"] == "thinking" and body["model"].startswith("claude"):
                _check_signature(body, position, block["signature"])
