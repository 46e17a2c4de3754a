"""A model server on loopback that answers from a script, in OpenAI's or Anthropic's formats.

A request that the real provider would refuse never reaches the script.
"""

import itertools
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from grading.llm.endpoint import Endpoint
from tests import provider_rules

PROVIDERS = ("openai", "anthropic")
KEY = "scripted-secret-key"
SPEECH = "Make the heading purple."
# What every reply reports.
FRESH_INPUT, CACHE_READ, CACHE_WRITE, OUTPUT = 100, 40, 10, 20

_ROUTES = {
    "/v1/chat/completions": "openai",
    "/v1/responses": "responses",
    "/v1/messages": "anthropic",
}
AZURE_DEPLOYMENT = "/openai/deployments/judge"
_AZURE_ROUTES = {f"{AZURE_DEPLOYMENT}/chat/completions": "openai", "/openai/responses": "responses"}
_ids = itertools.count(1)


@dataclass
class Answer:
    text: str = ""
    calls: list = field(default_factory=list)
    ending: str = "complete"
    # What Chat Completions reports, where a test needs another count.
    prompt_tokens: int = FRESH_INPUT + CACHE_READ + CACHE_WRITE


@dataclass
class RawResponse:
    status: int
    headers: dict
    body: object


def say(text):
    """Anything but a string is sent as JSON text."""
    return Answer(text if isinstance(text, str) else json.dumps(text))


def call(name, /, **arguments):
    return Answer(calls=[(name, arguments)])


def cut_off(text):
    return Answer(text, ending="cut_off")


def refusal():
    return Answer(ending="refused")


def http_error(status, headers=None, body=None):
    """Unless `headers` are given, the SDK is told to retry at once, which keeps tests quick."""
    body = {"error": {"type": "error", "message": "Scripted error"}} if body is None else body
    return RawResponse(status, {"retry-after-ms": "1"} if headers is None else headers, body)


def bad_request(words, status=400):
    return http_error(status, body={"error": {"type": "invalid_request_error", "message": words}})


def garbage():
    """A successful response whose body is no reply at all. For a model's nonsense, use `say`."""
    return RawResponse(200, {}, "<html>Welcome to the proxy</html>")


class Request:
    """What the model was sent, whichever provider's format it came in."""

    def __init__(self, provider, headers, body):
        self.provider, self.headers, self.body = provider, headers, body
        self.model = body["model"]
        if provider == "responses":
            body = {**body, "system": body["instructions"], "messages": _as_messages(body["input"])}
        messages = [message for message in body["messages"] if message["role"] != "system"]
        system = [message for message in body["messages"] if message["role"] == "system"]
        self.system = _text(body.get("system") or system)
        # `text` leaves out the system prompt; `last_text` is all since the model last spoke.
        self.text = _text(messages)
        replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        self.last_text = _text(messages[replies[-1] + 1 :] if replies else messages)
        self.turn = len(replies)
        self.tool_names = [tool.get("function", tool)["name"] for tool in body.get("tools", [])]
        self.images = sum("image" in block.get("type", "") for block in _flat(messages))


def _as_messages(items):
    """The Responses API gives each part of a reply, and each tool's result, an item of its own."""

    def role(item):
        return item.get("role") or ("user" if "output" in item else "assistant")

    return [
        {"role": role, "content": [{"content": i.get("content") or i.get("output")} for i in group]}
        for role, group in itertools.groupby(items, role)
    ]


def _flat(content):
    if isinstance(content, str):
        yield {"text": content}
        return
    for block in content or []:
        yield from _flat(block["content"]) if "content" in block else [block]


def _text(content):
    return "\n".join(block["text"] for block in _flat(content) if "text" in block)


def _openai_body(answer):
    calls = [
        {
            "id": f"call_{next(_ids)}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for name, arguments in answer.calls
    ]
    message = {
        "role": "assistant",
        "content": answer.text or None,
        "refusal": "I cannot help with that." if answer.ending == "refused" else None,
        "tool_calls": calls or None,
    }
    finish = "length" if answer.ending == "cut_off" else "tool_calls" if calls else "stop"
    return {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": answer.prompt_tokens,
            "completion_tokens": OUTPUT,
            "prompt_tokens_details": {
                "cached_tokens": CACHE_READ,
                "cache_write_tokens": CACHE_WRITE,
            },
        },
    }


def _responses_body(answer):
    content = [{"type": "output_text", "text": answer.text, "annotations": []}]
    if answer.ending == "refused":
        content = [{"type": "refusal", "refusal": "I cannot help with that."}]
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
    calls = [
        {
            "type": "function_call",
            "id": f"fc_{next(_ids)}",
            "call_id": f"call_{next(_ids)}",
            "name": name,
            "arguments": json.dumps(arguments),
        }
        for name, arguments in answer.calls
    ]
    cut = answer.ending == "cut_off"
    return {
        "object": "response",
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": [*([message] if answer.text or not calls else []), *calls],
        "usage": {
            "input_tokens": FRESH_INPUT + CACHE_READ + CACHE_WRITE,
            "input_tokens_details": {
                "cached_tokens": CACHE_READ,
                "cache_write_tokens": CACHE_WRITE,
            },
            "output_tokens": OUTPUT,
        },
    }


def _anthropic_body(answer):
    text = [{"type": "text", "text": answer.text}] if answer.text else []
    calls = [
        {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}
        for name, arguments in answer.calls
    ]
    stops = {
        "cut_off": "max_tokens",
        "refused": "refusal",
        "malformed": "schema_enforcement_failed",
    }
    return {
        "type": "message",
        "role": "assistant",
        "content": text + calls,
        "stop_reason": stops.get(answer.ending, "tool_use" if calls else "end_turn"),
        "usage": {
            "input_tokens": FRESH_INPUT,
            "cache_read_input_tokens": CACHE_READ,
            "cache_creation_input_tokens": CACHE_WRITE,
            "output_tokens": OUTPUT,
        },
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        path, _, query = self.path.partition("?")
        if path == "/v1/audio/transcriptions":
            self._send(self._transcription(sent))
            return
        body = json.loads(sent)
        routes = _AZURE_ROUTES if "api-version=" in query else _ROUTES
        if path not in routes:
            self._send(http_error(404))
            return
        if routes is _AZURE_ROUTES and self.headers["api-key"] != KEY:
            self._send(http_error(401))
            return
        request = Request(routes[path], self.headers, body)
        try:
            provider_rules.check(request.provider, body)
        except provider_rules.Refused as refusal:
            self.server.refusals.append(str(refusal))
            self._send(bad_request(str(refusal)))
            return
        self.server.requests.append(request)
        try:
            self._send(self._response(request))
        except ConnectionError:
            pass  # The client timed out, as some tests intend.
        except Exception as error:
            self.server.script_errors.append(error)
            self._send(http_error(400))

    def _transcription(self, sent):
        try:
            wav = provider_rules.uploaded_sound(self.headers["Content-Type"], sent)
        except provider_rules.Refused as refusal:
            return bad_request(str(refusal))
        self.server.recordings.append(wav)
        heard = self.server.hear(wav)
        return heard if isinstance(heard, RawResponse) else RawResponse(200, {}, {"text": heard})

    def _response(self, request):
        answer = self.server.script(request)
        if isinstance(answer, RawResponse):
            return answer
        if isinstance(answer, list):
            answer = Answer(calls=[one for each in answer for one in each.calls])
        bodies = {
            "openai": _openai_body,
            "responses": _responses_body,
            "anthropic": _anthropic_body,
        }
        reply = {"id": "scripted", "model": request.model, **bodies[request.provider](answer)}
        provider_rules.add_reasoning(request.provider, request.body, reply)
        return RawResponse(200, {}, reply)

    def _send(self, response):
        is_text = isinstance(response.body, str)
        data = (response.body if is_text else json.dumps(response.body)).encode()
        self.send_response(response.status)
        headers = {"Content-Type": "text/html" if is_text else "application/json"}
        for name, value in {**headers, "Content-Length": len(data), **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.script_errors = script, [], []
        # What `provider_rules` refused.
        self.refusals = []
        # Each WAV file that was sent to be transcribed, and what makes its text.
        self.recordings, self.hear = [], lambda wav: SPEECH
        self.url = f"http://127.0.0.1:{self.server_port}"

    def endpoint(self, provider="openai", **changes):
        if provider == "responses":
            return self.endpoint(**{"url": f"{self.url}/v1/responses", **changes})
        return Endpoint(provider, **{"name": "scripted", "url": self.url, "key": KEY, **changes})

    def environment(self, provider="openai"):
        return {
            "FULLPASS_JUDGE_MODEL": f"{provider}:scripted",
            "FULLPASS_JUDGE_URL": self.url,
            "FULLPASS_JUDGE_KEY": KEY,
        }

    def transcriber_environment(self):
        return {"FULLPASS_TRANSCRIBER_MODEL": "scripted-ear", "FULLPASS_TRANSCRIBER_URL": self.url}


@contextmanager
def scripted_model(script):
    """Serve `script(request)`. An exception in the script is raised when the block ends."""
    with ScriptedServer(script) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            if server.script_errors:
                raise server.script_errors[0]
