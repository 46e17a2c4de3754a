"""A scripted model on loopback for real harnesses.

It runs one shell command, opens a picture if it was given one, and then says that it is done. It
streams Anthropic's Messages, and OpenAI's Chat Completions and Responses, and refuses what the
real services refuse.
"""

import itertools
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key-for-a-scripted-model"
# What every reply reports.
INPUT, OUTPUT = 100, 20
# The part of the input that the Responses API reports as written to its cache.
CACHE_WRITE = 60
# Each harness's shell tool, and the argument that holds the command.
_SHELLS = {
    "Bash": "command",
    "bash": "command",
    "run_shell_command": "command",
    "exec_command": "cmd",
    "shell_command": "command",
}
# The same for the tool that shows the model a picture.
_VIEWERS = {"Read": "file_path", "read": "filePath", "read_file": "file_path", "view_image": "path"}
_IMAGE = re.compile(r'"type": "(image|image_url|input_image)"')
# How each harness words the request that compacts its history.
_SUMMARY = re.compile(
    "create a detailed summary|CHECKPOINT COMPACTION|the conversation so far:|<state_snapshot>"
)
_NEEDS_RESPONSES = (
    "Function tools with reasoning_effort are not supported for this model in "
    "/v1/chat/completions. To use function tools, use /v1/responses."
)
_ids = itertools.count(1)


def _messages(model, call, number, read):
    usage = {"input_tokens": read, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    yield {"type": "message_start", "message": {**message, "model": model, "usage": usage}}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": call["arguments"]}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_stop"}


def _completions(model, call, number, read):
    head = {"id": f"chat_{number}", "object": "chat.completion.chunk", "model": model, "created": 1}
    calls = [{"index": 0, "id": f"call_{number}", "type": "function", "function": call}]
    delta = {"role": "assistant"} | ({"tool_calls": calls} if call else {"content": "Done."})
    yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": read, "completion_tokens": OUTPUT, "total_tokens": read + OUTPUT}
    yield {**head, "choices": [ending], "usage": usage}


def _responses(model, call, number, read):
    response = {"id": f"resp_{number}", "model": model, "created_at": 1}
    yield {"type": "response.created", "response": response}
    item = {"id": f"item_{number}", "status": "completed"}
    if call:
        kind = "custom_tool_call" if "input" in call else "function_call"
        item |= {"type": kind, "call_id": f"call_{number}", **call}
        opening = {**item, "arguments": ""} if "arguments" in call else item
        delta = {"type": "response.function_call_arguments.delta", "delta": call.get("arguments")}
    else:
        content = [{"type": "output_text", "text": "Done.", "annotations": []}]
        item |= {"type": "message", "role": "assistant", "content": content}
        opening = {**item, "content": []}
        delta = {"type": "response.output_text.delta", "delta": "Done."}
    yield {"type": "response.output_item.added", "output_index": 0, "item": opening}
    if delta["delta"]:
        yield {**delta, "item_id": item["id"], "output_index": 0, "content_index": 0}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    usage = {"input_tokens": read, "output_tokens": OUTPUT, "total_tokens": read + OUTPUT}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": CACHE_WRITE}
    done = {**response, "status": "completed", "output": [item], "usage": usage}
    yield {"type": "response.completed", "response": done}


def has_image(body):
    return bool(_IMAGE.search(json.dumps(body.get("messages") or body["input"])))


def asks_for_a_summary(body):
    return bool(_SUMMARY.search(json.dumps(body)))


def effort_of(body):
    holder = body.get("reasoning") or body.get("output_config") or {}
    return body.get("reasoning_effort") or holder.get("effort")


def _tool_names(body):
    """With gpt-6, Codex lists its tools in the input, and not beside it."""
    listed = [tool for item in body.get("input", []) for tool in item.get("tools", [])]
    tools = [*body.get("tools", []), *(tool for group in listed for tool in group.get("tools", []))]
    return [tool.get("function", tool).get("name") for tool in tools]


_STREAMS = {
    "/v1/messages": _messages,
    "/v1/chat/completions": _completions,
    "/v1/responses": _responses,
}


def _call_of(tools, offered, value):
    name = next((name for name in offered if name in tools), None)
    return name and {"name": name, "arguments": json.dumps({tools[name]: value})}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path, server = self.path.partition("?")[0], self.server
        if path not in server.routes:
            self._refuse(404, "No such route")
            return
        if body["model"] == "opus":
            self._refuse(404, "model: opus")
            return
        if server.key not in str(self.headers):
            self._refuse(401, "Invalid API key")
            return
        stream = _STREAMS[path]
        if refusal := self._refusal(stream, body):
            self._refuse(400, *refusal)
            return
        if not body.get("stream"):
            # Only `solve` itself asks like this, and it reads no more than the status.
            self._send(200, "application/json", "{}")
            return
        server.requests.append(body)
        events = stream(body["model"], self._call(body), next(_ids), server.input_tokens)
        lines = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}"
            for event in events
        ]
        lines += ["data: [DONE]"] if stream is _completions else []
        self._send(200, "text/event-stream", "".join(f"{line}\n\n" for line in lines))

    def _refusal(self, stream, body):
        if stream is _completions and body["model"].startswith("gpt-6") and body.get("tools"):
            return [_NEEDS_RESPONSES]
        if stream is _completions and body["model"] == "gpt-5.4" and effort_of(body):
            return [_NEEDS_RESPONSES]
        if effort_of(body) == "extreme":
            return ["Unsupported value: 'reasoning_effort' does not support 'extreme'."]
        if has_image(body) and not self.server.sees_images:
            return ["This model does not support image input."]
        return self.server.error if "scripted step" in json.dumps(body) else None

    def _call(self, body):
        names, history = _tool_names(body), json.dumps(body.get("messages") or body["input"])
        # It runs the command again after each follow-up.
        if "scripted step" not in history.rpartition("is not finished")[2] or self.server.endless:
            command = f"{self.server.command}\necho scripted step {next(_ids)} in $PWD"
            if "exec" in names:
                patch = json.dumps("*** Begin Patch\n*** Add File: note.txt\n+A\n*** End Patch")
                run = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
                return {"name": "exec", "input": f"await tools.apply_patch({patch}); {run}"}
            return _call_of(_SHELLS, names, command)
        folder = re.search(r"scripted step \d+ in (/[\w/.-]+)", history)
        if not self.server.picture or (path := f"{folder[1]}/{self.server.picture}") in history:
            return None
        if "exec" in names:
            view = f"await tools.view_image({json.dumps({'path': path})})"
            return {"name": "exec", "input": f"image(({view}).image_url)"}
        return _call_of(_VIEWERS, names, path)

    def do_GET(self):
        self._refuse(404, "No such route")

    def _refuse(self, status, message, code=None):
        error = {"type": "invalid_request_error", "message": message, "code": code}
        error = {"type": "error", "error": error}
        self._send(status, "application/json", json.dumps(error))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def streaming_model(
    command, endless=False, key=KEY, picture="", sees_images=True, error=None, routes=_STREAMS
):
    """`error` is a message and a code, to refuse every request after the command with."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.command, server.endless, server.key, server.requests = command, endless, key, []
        server.picture, server.sees_images = picture, sees_images
        server.error, server.routes, server.input_tokens = error, routes, INPUT
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
