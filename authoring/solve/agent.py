"""A harness and a model, with all that the pair may touch, from what the user asked for."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from authoring.modes import AGENTIC
from authoring.solve.harnesses import ADAPTERS, COMMAND, Launch
from authoring.solve.visibility import Visible
from fullpass_formats.problems import InvalidInput
from grading.sandbox.proxy import Address, address_of

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR)", re.IGNORECASE)
# Anything shorter is a placeholder, and would match ordinary text.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Wishes:
    """The options that all runs of one call share."""

    npm_registry: str
    command: str = ""
    name: str = ""
    harness_version: str = ""
    mode: str = ""
    base_url: str = ""
    read: Sequence[Path] = ()
    variables: Sequence[str] = ()
    hosts: Sequence[str] = ()
    sandbox: bool = True


@dataclass(frozen=True)
class Agent:
    # A key of ADAPTERS, or COMMAND.
    kind: str
    name: str
    model: str
    # Empty where it is not known.
    mode: str
    launch: Launch
    visible: Visible
    # The model's API, which a command need not have.
    api: Address | None
    allowed: frozenset[Address]
    secrets: tuple[str, ...]
    sandbox: bool


def make_agent(
    kind: str, model: str, wishes: Wishes, private: Sequence[Path], say: Callable[[str], None]
) -> Agent:
    visible = Visible(private if wishes.sandbox else (), say)
    for path in wishes.read:
        visible.add(path)
    passed = {name: _variable(name) for name in wishes.variables}
    if kind == COMMAND:
        name, url = wishes.name or COMMAND, wishes.base_url
        if wishes.sandbox:
            visible.add_command(wishes.command)
        told = {"FULLPASS_MODEL": model} | ({"FULLPASS_BASE_URL": url} if url else {})
        launch = Launch(["/bin/sh", "-c", wishes.command], told)
    else:
        name = ADAPTERS[kind].name
        launch, url = _launch(kind, model, wishes.base_url, visible)
    registry = [address_of(wishes.npm_registry)] if wishes.npm_registry else []
    environment = {"npm_config_registry": wishes.npm_registry, **launch.environment, **passed}
    api = _address(url) if url else None
    hosts = [_address(host if "://" in host else f"https://{host}") for host in wishes.hosts]
    return Agent(
        kind=kind,
        name=name,
        model=model,
        mode=wishes.mode if kind == COMMAND else AGENTIC,
        launch=Launch(launch.arguments, environment, launch.log_file),
        visible=visible,
        api=api,
        allowed=frozenset([*registry, *hosts, *([api] if api else [])]),
        secrets=_secrets(environment),
        sandbox=wishes.sandbox,
    )


def _launch(kind: str, model: str, base_url: str, visible: Visible) -> tuple[Launch, str]:
    adapter = ADAPTERS[kind]
    if not (found := shutil.which(adapter.program)):
        message = f"{adapter.program} is not on PATH. Run: npm install -g {adapter.package}"
        raise InvalidInput.because("not_found", message)
    visible.add_program(adapter.program, Path(found))
    api = adapter.api(model)
    url = base_url or os.environ.get(api.url_variable) or api.url
    if not (key := os.environ.get(api.key_variable)) and url == api.url:
        message = f"{adapter.name} needs a key for {url}. Set {api.key_variable}."
        raise InvalidInput.because("no_key", message)
    launch = adapter.launch(model, url)
    # A local server may need no key, but the harnesses will not start without one.
    environment = {**launch.environment, api.key_variable: key or "none"}
    return Launch([adapter.program, *launch.arguments], environment, launch.log_file), url


def _variable(name: str) -> str:
    if name not in os.environ:
        message = f"--env takes the name of a variable that is set, and {name.split('=')[0]} is not"
        raise InvalidInput.because("invalid_field", f"{message}, or was given with a value.")
    return os.environ[name]


def _address(url: str) -> Address:
    try:
        if urlsplit(url).scheme in ("http", "https") and (address := address_of(url))[0]:
            return address
    except ValueError:
        pass
    message = f'"{url}" is not an address such as https://example.com or http://127.0.0.1:8000.'
    raise InvalidInput.because("invalid_field", message)


def _secrets(environment: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(
        value
        for name, value in environment.items()
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
    )
