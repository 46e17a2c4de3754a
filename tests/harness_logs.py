"""Small made-up logs, in the shapes that harnesses write."""

import json


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def at(second):
    return f"2026-03-01T10:{second // 60:02}:{second % 60:02}Z"


def claude_line(role, content, second=0, message=None, **more):
    message = {"role": role, "content": content, **(message or {})}
    session = {"sessionId": "s1", "version": "2.1.0", "cwd": "/app", "timestamp": at(second)}
    return {"type": role, "message": message, **session, **more}


def claude_reply(number, block, second=0, model="model-a", output=5, **more):
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 100,
        "cache_creation_input_tokens": 20,
        "output_tokens": output,
    }
    message = {"id": f"m{number}", "model": model, "usage": usage}
    return claude_line("assistant", [block], second, message, **more)


def says(text):
    return {"type": "text", "text": text}


def uses(tool, **arguments):
    return {"type": "tool_use", "id": "t1", "name": tool, "input": arguments}


def claude_session(turns=2, model="model-a", prompt="Count to two."):
    """A turn takes ten seconds and 135 tokens, and runs one command."""
    records = [claude_line("user", prompt)]
    for turn in range(1, turns + 1):
        result = {"type": "tool_result", "tool_use_id": "t1", "content": "index.html"}
        records += [
            claude_reply(turn, says("Looking."), 10 * turn - 2, model),
            claude_reply(turn, uses("Bash", command="ls"), 10 * turn - 1, model),
            claude_line("user", [result], 10 * turn),
        ]
    return records


def qwen_stream():
    def reply(number, block, given=0, cached=0, output=0):
        usage = {"input_tokens": given, "cache_read_input_tokens": cached, "output_tokens": output}
        message = {"id": f"q{number}", "model": "model-q", "content": [block], "usage": usage}
        return {"type": "assistant", "session_id": "q", "message": message}

    result = {"type": "tool_result", "tool_use_id": "t1", "content": "No file.", "is_error": True}
    return [
        {"type": "system", "subtype": "init", "session_id": "q", "qwen_code_version": "0.11.0"},
        reply(1, {"type": "thinking", "thinking": "Hm."}),
        reply(2, says("Reading.")),
        reply(3, uses("read_file", path="a.js"), 100, 60, 7),
        {"type": "user", "session_id": "q", "message": {"content": [result]}},
        reply(4, says("Done."), 150, 100, 3),
    ]


def codex_rollout():
    def line(second, kind, **payload):
        return {"timestamp": at(second), "type": kind, "payload": payload}

    def total(second, given, cached, output):
        usage = {"input_tokens": given, "cached_input_tokens": cached, "output_tokens": output}
        return line(second, "event_msg", type="token_count", info={"total_token_usage": usage})

    git = {"commit_hash": "abc123"}
    return [
        line(0, "session_meta", id="c1", cwd="/app", cli_version="0.140.0", git=git),
        line(0, "turn_context", model="model-c"),
        line(0, "response_item", type="message", role="user", content=[says("<environment>")]),
        line(0, "event_msg", type="user_message", message="Count."),
        line(1, "event_msg", type="token_count", info=None),
        line(2, "response_item", type="function_call", name="shell", arguments='{"cmd": "ls"}'),
        line(2, "response_item", type="custom_tool_call", name="apply_patch", input="+one"),
        line(3, "response_item", type="function_call_output", output="index.html"),
        total(3, 100, 40, 10),
        total(3, 100, 40, 10),
        line(8, "response_item", type="message", role="assistant", content=[says("Done.")]),
        total(9, 250, 140, 15),
    ]


def codex_exec():
    command = {"id": "i0", "type": "command_execution", "command": "ls"}
    usage = {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 10}
    return [
        {"type": "thread.started", "thread_id": "c2"},
        {"type": "item.started", "item": command},
        {"type": "item.completed", "item": command | {"aggregated_output": "index.html"}},
        {"type": "turn.completed", "usage": usage},
    ]


def opencode_stream():
    def line(second, kind, **part):
        time = 1_772_359_200_000 + 1000 * second
        return {"type": kind, "timestamp": time, "sessionID": "o1", "part": part}

    tokens = {"input": 50, "output": 4, "reasoning": 1, "cache": {"read": 30, "write": 0}}
    state = {"status": "completed", "input": {"filePath": "a.js"}, "output": "Written."}
    return [
        line(0, "step_start"),
        line(1, "tool_use", tool="write", callID="w1", state=state),
        line(2, "step_finish", tokens=tokens, cost=0.25),
        line(3, "step_start"),
        line(4, "text", text="Done."),
        line(5, "step_finish", tokens=tokens, cost=0.5),
    ]


def atif_trajectory():
    metrics = {"prompt_tokens": 100, "cached_tokens": 40, "completion_tokens": 10, "cost_usd": 0.5}
    call = {"tool_call_id": "a1", "function_name": "bash_command", "arguments": {"keys": "ls"}}
    agent = {"source": "agent", "message": "Looking.", "metrics": metrics}
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": "a1",
        "agent": {"name": "example-agent", "version": "2.0", "model_name": None},
        "steps": [
            {"source": "user", "message": "Count.", "timestamp": at(0)},
            agent | {"is_copied_context": True},
            agent | {"tool_calls": [call], "timestamp": at(7)},
        ],
    }


def cursor_stream():
    def line(kind, **fields):
        return {"type": kind, "session_id": "u1", **fields}

    def reply(text):
        return line("assistant", message={"role": "assistant", "content": [says(text)]})

    call = {"call_id": "c1", "model_call_id": "m1"}
    done = {"shellToolCall": {"args": {"command": "ls"}, "result": {"success": {"stdout": "a"}}}}
    usage = {"inputTokens": 400, "outputTokens": 30, "cacheReadTokens": 50, "cacheWriteTokens": 0}
    return [
        line("system", subtype="init", model="model-u"),
        line("user", message={"role": "user", "content": [says("Count.")]}),
        reply("Look"),
        reply("ing."),
        line("tool_call", subtype="started", tool_call={"shellToolCall": {"args": {}}}, **call),
        line("tool_call", subtype="completed", tool_call=done, **call),
        reply("Do"),
        reply("ne."),
        line("result", subtype="success", duration_ms=9000, usage=usage),
    ]


def gemini_session():
    tokens = {"input": 100, "cached": 40, "output": 10, "thoughts": 5}
    reply = {"type": "gemini", "content": "Reading.", "model": "model-g", "tokens": tokens}
    call = {"id": "r1", "name": "read_file", "args": {"file_path": "a.js"}, "status": "success"}
    return {
        "sessionId": "g1",
        "projectHash": "0a",
        "messages": [
            {"id": "1", "type": "user", "content": [{"text": "Count."}], "timestamp": at(0)},
            reply | {"id": "2", "toolCalls": [call], "timestamp": at(3)},
            reply | {"id": "3", "timestamp": at(8)},
        ],
    }


def gemini_stream():
    stats = {"total_tokens": 230, "input_tokens": 200, "output_tokens": 20, "cached": 80}
    events = [
        {"type": "init", "session_id": "g1", "model": "model-g"},
        {"type": "message", "role": "user", "content": "Count."},
        {"type": "message", "role": "assistant", "content": "Read", "delta": True},
        {"type": "message", "role": "assistant", "content": "ing.", "delta": True},
        {"type": "tool_use", "tool_name": "read_file", "tool_id": "r1", "parameters": {}},
        {"type": "tool_result", "tool_id": "r1", "status": "success", "output": "a"},
        {"type": "message", "role": "assistant", "content": "Done.", "delta": True},
        {"type": "result", "status": "success", "stats": stats | {"duration_ms": 8000}},
    ]
    return [event | {"timestamp": at(second)} for second, event in enumerate(events)]


def mini_trajectory():
    """Its third call gave a reply that could not be parsed, and left no message."""

    def reply(second):
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "cache_read_input_tokens": 40}
        extra = {"response": {"usage": usage}, "timestamp": 1_772_359_200 + second}
        return {"role": "assistant", "content": "Look.\n```bash\nls\n```", "extra": extra}

    return {
        "trajectory_format": "mini-swe-agent-1.1",
        "info": {
            "mini_version": "2.0.0",
            "model_stats": {"instance_cost": 0.75, "api_calls": 3},
            "config": {"model": {"model_name": "model-m"}},
        },
        "messages": [
            {"role": "system", "content": "Use the shell."},
            {"role": "user", "content": "Count."},
            reply(1),
            {"role": "user", "content": "<returncode>0</returncode>"},
            reply(5),
        ],
    }
