"""How to start each harness with no one watching. All take the request on standard input."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

COMMAND = "command"


@dataclass(frozen=True)
class Api:
    key_variable: str
    url_variable: str
    url: str


ANTHROPIC = Api("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com")
OPENAI = Api("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1")


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    # A pattern under the home folder, where standard output is not the log.
    log_file: str = ""


@dataclass(frozen=True)
class Adapter:
    name: str
    program: str
    package: str
    # From the model's name.
    api: Callable[[str], Api]
    # From the model's name and the API's address. The arguments follow the program.
    launch: Callable[[str, str], Launch]


def _versioned(url: str) -> str:
    """So that one --base-url serves clients that add /v1 and clients that expect it."""
    url = url.rstrip("/")
    return url if urlsplit(url).path else f"{url}/v1"


def _claude_code(model: str, url: str) -> Launch:
    arguments = [
        *("--print", f"--model={model}", "--output-format=stream-json", "--verbose"),
        # A search runs at the provider, beyond the sandbox, and could find public criteria.
        *("--dangerously-skip-permissions", "--disallowed-tools=WebSearch,WebFetch"),
    ]
    environment = {
        ANTHROPIC.url_variable: url.rstrip("/").removesuffix("/v1"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }
    return Launch(arguments, environment)


def _codex(model: str, url: str) -> Launch:
    settings = {
        "model_provider": "fullpass",
        "model_providers.fullpass.name": "fullpass",
        "model_providers.fullpass.base_url": _versioned(url),
        "model_providers.fullpass.env_key": OPENAI.key_variable,
        "web_search": "disabled",
        "analytics.enabled": False,
        "feedback.enabled": False,
        "features.plugins": False,
        "check_for_update_on_startup": False,
    }
    arguments = [
        *("exec", f"--model={model}", "--json", "--skip-git-repo-check"),
        "--dangerously-bypass-approvals-and-sandbox",
        *(f"--config={key}={json.dumps(value)}" for key, value in settings.items()),
        "-",
    ]
    # Its standard output does not show calls to the model, so turns cannot be counted there.
    return Launch(arguments, log_file=".codex/sessions/*/*/*/rollout-*.jsonl")


def _opencode_api(model: str) -> Api:
    return ANTHROPIC if model.startswith("claude") else OPENAI


def _opencode(model: str, url: str) -> Launch:
    api = _opencode_api(model)
    provider: dict[str, object] = {
        "npm": "@ai-sdk/anthropic" if api is ANTHROPIC else "@ai-sdk/openai-compatible",
        "options": {"baseURL": _versioned(url), "apiKey": f"{{env:{api.key_variable}}}"},
        "models": {model: {}},
    }
    settings = {
        "provider": {"fullpass": provider},
        "enabled_providers": ["fullpass"],
        "permission": {"webfetch": "deny", "websearch": "deny"},
        "share": "disabled",
        "autoupdate": False,
    }
    environment = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    }
    # Without a title, it asks the model for one.
    arguments = ["run", f"--model=fullpass/{model}", "--format=json", "--auto", "--title=task"]
    return Launch(arguments, environment)


def _qwen_code(model: str, url: str) -> Launch:
    arguments = [
        *(f"--model={model}", "--auth-type=openai", "--output-format=stream-json", "--yolo"),
        "--exclude-tools=web_search,web_fetch",
    ]
    environment = {
        OPENAI.url_variable: _versioned(url),
        "QWEN_USAGE_STATISTICS_ENABLED": "false",
        "QWEN_TELEMETRY_ENABLED": "false",
    }
    return Launch(arguments, environment)


ADAPTERS = {
    "claude-code": Adapter(
        "Claude Code", "claude", "@anthropic-ai/claude-code", lambda _: ANTHROPIC, _claude_code
    ),
    "codex": Adapter("Codex", "codex", "@openai/codex", lambda _: OPENAI, _codex),
    "opencode": Adapter("opencode", "opencode", "opencode-ai", _opencode_api, _opencode),
    "qwen-code": Adapter("Qwen Code", "qwen", "@qwen-code/qwen-code", lambda _: OPENAI, _qwen_code),
}
