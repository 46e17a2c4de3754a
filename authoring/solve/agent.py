"""A harness and a model, with all that the pair may touch, from what the user asked for."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from authoring.solve.harnesses import ADAPTERS, COMMAND, HarnessLaunch, Model
from authoring.solve.transcript import Secrets
from authoring.solve.visibility import Visible
from fullpass_formats.problems import InvalidInput
from grading.sandbox.proxy import Address, address_of


@dataclass(frozen=True)
class SolveOptions:
    """The options that all runs of one call share."""

    npm_registry: str
    command: str = ""
    name: str = ""
    harness_version: str = ""
    mode: str = ""
    effort: str = ""
    context_tokens: int | None = None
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
    effort: str
    launch: HarnessLaunch
    visible: Visible
    # The model's API, which a command need not have.
    url: str
    api: Address | None
    # The API and the hosts of --allow-host, which it may reach whatever the task says.
    allowed: frozenset[Address]
    # For tasks with no image. A container task has its own rules for the network.
    npm_registry: str
    secrets: Secrets
    sandbox: bool
    # Variables that are the same however the harness is set up: its key, and those of --env.
    given: Mapping[str, str]
    # What its harness was set up for. None for a command.
    told: Model | None


def make_agent(
    kind: str, model: str, asked: SolveOptions, private: Sequence[Path], say: Callable[[str], None]
) -> Agent:
    visible = Visible(private if asked.sandbox else (), say)
    for path in asked.read:
        visible.add_named(path)
    given = {name: _variable(name) for name in asked.variables}
    if kind == COMMAND:
        name, url, told = asked.name or COMMAND, asked.base_url, None
        if asked.sandbox:
            visible.add_command(asked.command)
        variables = {
            "FULLPASS_MODEL": model,
            "FULLPASS_BASE_URL": url,
            "FULLPASS_EFFORT": asked.effort,
            "FULLPASS_CONTEXT_TOKENS": str(asked.context_tokens or ""),
        }
        launch = HarnessLaunch(
            ["/bin/sh", "-c", asked.command], {k: v for k, v in variables.items() if v}
        )
    else:
        name = ADAPTERS[kind].name
        url, key = _connection(kind, model, asked.base_url, visible)
        launch = _launch(kind, told := Model(model, ADAPTERS[kind].wires(model)[0]), url)
        given = key | given
    api = _address(url) if url else None
    hosts = [_address(host if "://" in host else f"https://{host}") for host in asked.hosts]
    return Agent(
        kind=kind,
        name=name,
        model=model,
        mode=asked.mode if kind == COMMAND else "agentic",
        effort=asked.effort,
        launch=replace(launch, environment={**launch.environment, **given}),
        visible=visible,
        url=url,
        api=api,
        allowed=frozenset([*hosts, *([api] if api else [])]),
        npm_registry=asked.npm_registry,
        secrets=Secrets(given),
        sandbox=asked.sandbox,
        given=given,
        told=told,
    )


def relaunched(agent: Agent, model: Model, url: str) -> Agent:
    """The agent with its harness set up for `model` at `url`, and for no other API."""
    launch, api = _launch(agent.kind, model, url), _address(url)
    return replace(
        agent,
        launch=replace(launch, environment={**launch.environment, **agent.given}),
        url=url,
        api=api,
        allowed=agent.allowed if api == agent.api else frozenset([api]),
        npm_registry=agent.npm_registry if api == agent.api else "",
        told=model,
    )


def _launch(kind: str, model: Model, url: str) -> HarnessLaunch:
    launch = ADAPTERS[kind].launch(model, url)
    return replace(launch, arguments=[ADAPTERS[kind].program, *launch.arguments])


def _connection(
    kind: str, model: str, base_url: str, visible: Visible
) -> tuple[str, dict[str, str]]:
    """The API's address, and the variable that holds its key."""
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
    # A local server may need no key, but the harnesses will not start without one.
    return url, {api.key_variable: key or "none"}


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
