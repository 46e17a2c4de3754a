"""A scripted model on loopback for real harnesses: it runs one shell command, then says so.

It streams Anthropic's Messages, and OpenAI's Chat Completions and Responses.
"""

import itertools
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key-for-a-scripted-model"
# What every reply reports.
INPUT, OUTPUT = 100, 20
# Each harness's shell tool, and the argument that holds the command.
_SHELLS = {
    "Bash": "command",
    "bash": "command",
    "run_shell_command": "command",
    "exec_command": "cmd",
    "shell_command": "command",
}
_ids = itertools.count(1)


def _messages(model, call, number):
    usage = {"input_tokens": INPUT, "output_tokens": 1}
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


def _completions(model, call, number):
    head = {"id": f"chat_{number}", "object": "chat.completion.chunk", "model": model, "created": 1}
    calls = [{"index": 0, "id": f"call_{number}", "type": "function", "function": call}]
    delta = {"role": "assistant"} | ({"tool_calls": calls} if call else {"content": "Done."})
    yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    yield {**head, "choices": [ending], "usage": usage}


def _responses(model, call, number):
    response = {"id": f"resp_{number}", "model": model}
    yield {"type": "response.created", "response": response}
    if call:
        item = {"type": "function_call", "call_id": f"call_{number}", **call}
    else:
        content = [{"type": "output_text", "text": "Done."}]
        item = {"type": "message", "role": "assistant", "content": content}
    yield {"type": "response.output_item.done", "item": {"id": f"item_{number}", **item}}
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


_STREAMS = {
    "/v1/messages": _messages,
    "/v1/chat/completions": _completions,
    "/v1/responses": _responses,
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (stream := _STREAMS.get(self.path.partition("?")[0])):
            self._refuse(404, "No such route")
            return
        if self.server.key not in str(self.headers):
            self._refuse(401, "Invalid API key")
            return
        self.server.requests.append(body)
        events = stream(body["model"], self._call(body), next(_ids))
        lines = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}"
            for event in events
        ]
        lines += ["data: [DONE]"] if stream is _completions else []
        self._send(200, "text/event-stream", "".join(f"{line}\n\n" for line in lines))

    def _call(self, body):
        names = [tool.get("function", tool).get("name") for tool in body.get("tools", [])]
        name = next((name for name in names if name in _SHELLS), None)
        ran = "scripted step" in json.dumps(body.get("messages") or body["input"])
        if name is None or (ran and not self.server.endless):
            return None
        command = f"{self.server.command}\necho scripted step {next(_ids)}"
        return {"name": name, "arguments": json.dumps({_SHELLS[name]: command})}

    def do_GET(self):
        self._refuse(404, "No such route")

    def _refuse(self, status, message):
        error = {"type": "error", "error": {"type": "scripted_error", "message": message}}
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
def streaming_model(command, endless=False, key=KEY):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.command, server.endless, server.key, server.requests = command, endless, key, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
