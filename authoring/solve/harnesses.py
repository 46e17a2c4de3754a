"""How to start each harness with no one watching. All take the request on standard input."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fullpass_formats.benchmarks.harbor_config import McpServer
from fullpass_formats.logs.values import Record, record

COMMAND = "command"
# opencode never compacts a conversation unless it is given a limit.
UNKNOWN_CONTEXT = 128_000
_CLAUDE_ALIAS = re.compile("opus|sonnet|haiku|fable|default|best", re.IGNORECASE)
_PICTURES = ("png", "jpg", "jpeg", "gif", "webp")


class ApiFormat(StrEnum):
    """An API for calling a model, by its path below /v1."""

    MESSAGES = "messages"
    CHAT = "chat/completions"
    RESPONSES = "responses"


@dataclass(frozen=True)
class Api:
    key_variable: str
    url_variable: str
    url: str


ANTHROPIC = Api("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com")
OPENAI = Api("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1")


@dataclass(frozen=True)
class Model:
    """What a harness is told about its model, and about the tools that a task adds."""

    name: str
    wire: ApiFormat
    sees_images: bool = True
    # These two are left to the harness where they are not set.
    effort: str = ""
    context_tokens: int | None = None
    # False if the harness, judging by the model's name, would send it no pictures.
    harness_knows_images: bool = True
    # The name in the harness's requests, where it resolves an alias such as "opus".
    sent_as: str = ""
    opencode_entry: Record = field(default_factory=dict)
    mcp_servers: Sequence[McpServer] = ()


@dataclass(frozen=True)
class HarnessLaunch:
    arguments: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    # A pattern under the home folder, where standard output is not the log.
    log_file: str = ""
    # Text by its path under the home folder.
    files: Mapping[str, str] = field(default_factory=dict)
    # The arguments that continue the session whose id takes the place of {}.
    resume: Sequence[str] = ()

    def resumed(self, session: str) -> list[str]:
        """A "-" stands for the request, and has to stay last."""
        before = [argument for argument in self.arguments if argument != "-"]
        return [*before, *(argument.format(session) for argument in self.resume)]

    def write_files(self, home: Path) -> None:
        for path, text in self.files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text)


@dataclass(frozen=True)
class Adapter:
    name: str
    program: str
    package: str
    # From the model's name: the APIs that it can be called through, the usual one first.
    wires: Callable[[str], tuple[ApiFormat, ...]]
    # From the model and the API's address. The arguments follow the program.
    launch: Callable[[Model, str], HarnessLaunch]
    # Under the home folder: where it looks for skills, and where it keeps its own files.
    skills: str
    state: tuple[str, ...]

    def api(self, model: str) -> Api:
        return ANTHROPIC if ApiFormat.MESSAGES in self.wires(model) else OPENAI


def versioned(url: str) -> str:
    """So that one --base-url serves clients that add /v1 and clients that expect it."""
    url = url.rstrip("/")
    return url if urlsplit(url).path else f"{url}/v1"


def anthropic_root(url: str) -> str:
    return url.rstrip("/").removesuffix("/v1")


def _claude_code(model: Model, url: str) -> HarnessLaunch:
    # A search runs at the provider, beyond the sandbox, and could find public criteria.
    denied = ["WebSearch", "WebFetch"]
    if not model.sees_images:
        denied += [f"Read(//**/*.{suffix})" for suffix in _PICTURES]
    arguments = [
        *("--print", f"--model={model.name}", "--output-format=stream-json", "--verbose"),
        *("--dangerously-skip-permissions", f"--disallowed-tools={','.join(denied)}"),
        *([f"--effort={model.effort}"] if model.effort else []),
    ]
    if servers := {server.name: _claude_server(server) for server in model.mcp_servers}:
        arguments.append(f"--mcp-config={json.dumps({'mcpServers': servers})}")
    environment = {
        ANTHROPIC.url_variable: anthropic_root(url),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        # Without this it refuses to skip its approvals as root, a container's usual user.
        "IS_SANDBOX": "1",
    }
    if model.sent_as or not _CLAUDE_ALIAS.match(model.name):
        # Its sub-agents ask for Claude by size, and the gateway allows one model.
        names = [f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("HAIKU", "SONNET", "OPUS", "FABLE")]
        environment |= dict.fromkeys(names, model.sent_as or model.name)
    if model.context_tokens:
        environment["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(model.context_tokens)
    return HarnessLaunch(arguments, environment, resume=["--resume={}"])


def _claude_server(server: McpServer) -> dict[str, object]:
    return {"type": server.transport.removeprefix("streamable-"), **_place_of(server)}


def _place_of(server: McpServer, url_key: str = "url") -> dict[str, object]:
    if server.transport == "stdio":
        return {"command": server.command, "args": server.args}
    return {url_key: server.url}


def _codex(model: Model, url: str) -> HarnessLaunch:
    settings: dict[str, object] = {
        "model_provider": "fullpass",
        "model_providers.fullpass.name": "fullpass",
        "model_providers.fullpass.base_url": versioned(url),
        "model_providers.fullpass.env_key": OPENAI.key_variable,
        "web_search": "disabled",
        "analytics.enabled": False,
        "feedback.enabled": False,
        "features.plugins": False,
        "check_for_update_on_startup": False,
    }
    if model.effort:
        settings["model_reasoning_effort"] = model.effort
    if model.context_tokens:
        settings["model_context_window"] = model.context_tokens
    if not model.sees_images:
        settings["features.view_image"] = False
    for server in model.mcp_servers:
        table = "mcp_servers." + re.sub(r"[^\w-]", "_", server.name)
        # Otherwise it goes on in silence without a server that fails or is slow to start.
        keys = _place_of(server) | {"required": True, "startup_timeout_sec": 120}
        settings |= {f"{table}.{key}": value for key, value in keys.items()}
    arguments = [
        *("exec", f"--model={model.name}", "--json", "--skip-git-repo-check"),
        "--dangerously-bypass-approvals-and-sandbox",
        *(f"--config={key}={json.dumps(value)}" for key, value in settings.items()),
        "-",
    ]
    # Its standard output does not show calls to the model, so turns cannot be counted there.
    rollout = ".codex/sessions/*/*/*/rollout-*.jsonl"
    return HarnessLaunch(arguments, log_file=rollout, resume=["resume", "{}", "-"])


_OPENCODE_PACKAGES = {
    ApiFormat.MESSAGES: "@ai-sdk/anthropic",
    ApiFormat.CHAT: "@ai-sdk/openai-compatible",
    ApiFormat.RESPONSES: "@ai-sdk/openai",
}


def _opencode(model: Model, url: str) -> HarnessLaunch:
    api = ANTHROPIC if model.wire == ApiFormat.MESSAGES else OPENAI
    provider: dict[str, object] = {
        "npm": _OPENCODE_PACKAGES[model.wire],
        "options": {"baseURL": versioned(url), "apiKey": f"{{env:{api.key_variable}}}"},
        "models": {model.name: _opencode_model(model)},
    }
    settings = {
        "provider": {"fullpass": provider},
        "enabled_providers": ["fullpass"],
        "permission": {"webfetch": "deny", "websearch": "deny"},
        "share": "disabled",
        "autoupdate": False,
        "mcp": {
            server.name: {"type": "local", "command": [server.command, *server.args]}
            if server.transport == "stdio"
            else {"type": "remote", "url": server.url, "oauth": False}
            for server in model.mcp_servers
        },
    }
    environment = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    }
    arguments = [
        # Without a title, opencode asks the model for one.
        *("run", f"--model=fullpass/{model.name}", "--format=json", "--auto", "--title=task"),
        *([f"--variant={model.effort}"] if model.effort else []),
    ]
    return HarnessLaunch(arguments, environment, resume=["--session={}"])


def _opencode_model(model: Model) -> dict[str, Any]:
    """opencode looks up nothing for a provider of ours, so its own entry is handed back to it."""
    entry = model.opencode_entry
    can = record(entry.get("capabilities"))
    inputs = {"text": True, **record(can.get("input")), "image": model.sees_images}
    limit = record(entry.get("limit"))
    if model.context_tokens or not limit:
        context = model.context_tokens or UNKNOWN_CONTEXT
        limit = {"context": context, "output": min(context // 4, limit.get("output", context))}
    declared: dict[str, Any] = {
        "attachment": model.sees_images,
        "modalities": {"input": [kind for kind in inputs if inputs[kind]], "output": ["text"]},
        "limit": limit,
    }
    declared |= {key: entry[key] for key in ("family", "release_date") if entry.get(key)}
    declared |= {
        key: can[key] for key in ("reasoning", "temperature", "interleaved") if can.get(key)
    }
    if record(entry.get("api")).get("npm") == _OPENCODE_PACKAGES[model.wire]:
        declared["variants"] = record(entry.get("variants"))
    elif model.effort:
        option = "effort" if model.wire == ApiFormat.MESSAGES else "reasoningEffort"
        declared |= {"reasoning": True, "variants": {model.effort: {option: model.effort}}}
    return declared


def _qwen_code(model: Model, url: str) -> HarnessLaunch:
    protocol = "openai-responses" if model.wire == ApiFormat.RESPONSES else "openai"
    arguments = [
        *(f"--model={model.name}", f"--auth-type={protocol}", "--output-format=stream-json"),
        *("--yolo", "--exclude-tools=web_search,web_fetch"),
    ]
    environment = {
        OPENAI.url_variable: versioned(url),
        "QWEN_USAGE_STATISTICS_ENABLED": "false",
        "QWEN_TELEMETRY_ENABLED": "false",
    }
    generation: dict[str, object] = {}
    # Only where its own list is wrong, since this replaces what it knows of video and PDF.
    if not (model.sees_images and model.harness_knows_images):
        generation["modalities"] = {"image": model.sees_images}
    if model.context_tokens:
        generation["contextWindowSize"] = model.context_tokens
    if model.effort and model.wire == ApiFormat.RESPONSES:
        generation["reasoning"] = {"effort": model.effort}
    elif model.effort:
        # Its own setting goes out in a form that most servers ignore.
        generation["extra_body"] = {"reasoning_effort": model.effort}
    servers = {
        server.name: _place_of(server, "url" if server.transport == "sse" else "httpUrl")
        for server in model.mcp_servers
    }
    settings = json.dumps({"model": {"generationConfig": generation}, "mcpServers": servers})
    files = {".qwen/settings.json": settings}
    return HarnessLaunch(arguments, environment, files=files, resume=["--resume={}"])


def _opencode_wires(model: str) -> tuple[ApiFormat, ...]:
    return (
        (ApiFormat.MESSAGES,)
        if model.startswith("claude")
        else (ApiFormat.CHAT, ApiFormat.RESPONSES)
    )


ADAPTERS = {
    "claude-code": Adapter(
        "Claude Code",
        "claude",
        "@anthropic-ai/claude-code",
        lambda _: (ApiFormat.MESSAGES,),
        _claude_code,
        skills=".claude/skills",
        state=(".claude", ".claude.json", ".cache/claude-cli-nodejs"),
    ),
    "codex": Adapter(
        "Codex",
        "codex",
        "@openai/codex",
        lambda _: (ApiFormat.RESPONSES,),
        _codex,
        skills=".agents/skills",
        state=(".codex",),
    ),
    "opencode": Adapter(
        "opencode",
        "opencode",
        "opencode-ai",
        _opencode_wires,
        _opencode,
        skills=".config/opencode/skills",
        state=tuple(
            f"{top}/opencode" for top in (".config", ".cache", ".local/share", ".local/state")
        ),
    ),
    "qwen-code": Adapter(
        "Qwen Code",
        "qwen",
        "@qwen-code/qwen-code",
        lambda _: (ApiFormat.CHAT, ApiFormat.RESPONSES),
        _qwen_code,
        skills=".qwen/skills",
        state=(".qwen",),
    ),
}
