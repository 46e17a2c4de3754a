"""A harness and a model, with all that the pair may touch, from what the user asked for."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from authoring.gateway.provider import Provider
from authoring.gateway.server import Gateway, open_gateway
from authoring.gateway.spending import Ledger, MemoryLedger, Price, Tokens
from authoring.solve.harnesses import (
    ADAPTERS,
    ANTHROPIC,
    COMMAND,
    OPENAI,
    HarnessLaunch,
    Model,
    anthropic_root,
    versioned,
)
from authoring.solve.transcript import SECRET_NAME, Secrets
from authoring.solve.visibility import Visible
from fullpass_formats.logs.values import Record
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
    # The variable that holds the provider's key, where it is not the usual one.
    key_variable: str | None = None
    price: Price | None = None
    more_fields: Sequence[str] = ()
    ledger: Ledger = field(default_factory=MemoryLedger)


@dataclass(frozen=True)
class Agent:
    """It has a way to its model only once it is `connected`."""

    # A key of ADAPTERS, or COMMAND.
    kind: str
    name: str
    model: str
    # Empty where it is not known.
    mode: str
    effort: str
    launch: HarnessLaunch
    visible: Visible
    # A command need not have one.
    provider: Provider | None
    ledger: Ledger
    # The variables in which the harness looks for a key, and finds its task's token.
    key_variables: Sequence[str]
    # For tasks with no image. A container task has its own rules for the network.
    npm_registry: str
    sandbox: bool
    # Those of --allow-host, which it may reach whatever the task says.
    hosts: frozenset[Address] = frozenset()
    # Those of --env, which are the same however the harness is set up.
    given: Mapping[str, str] = field(default_factory=dict)
    # What its harness was set up for. None for a command.
    told: Model | None = None
    gateway: Gateway | None = None

    @property
    def url(self) -> str:
        """The model's API, as the harness knows it."""
        return self.gateway.url if self.gateway else ""

    @property
    def allowed(self) -> frozenset[Address]:
        return self.hosts.union([address_of(self.url)] if self.url else [])

    @property
    def secrets(self) -> Secrets:
        return Secrets(self.given)


def harness_agent(
    kind: str,
    program: Path,
    model: str,
    provider: Provider,
    asked: SolveOptions,
    private: Sequence[Path],
    say: Callable[[str], None],
) -> Agent:
    """A known harness. It reads no variable, and may be shown nothing in or above `private`."""
    adapter, visible = ADAPTERS[kind], _visible(asked, private, say)
    visible.add_program(adapter.program, program)
    _address(provider.url)
    agent = Agent(
        kind=kind,
        name=adapter.name,
        model=model,
        mode="agentic",
        effort=asked.effort,
        launch=HarnessLaunch([]),
        visible=visible,
        provider=provider,
        ledger=asked.ledger,
        key_variables=[adapter.api(model).key_variable],
        npm_registry=asked.npm_registry,
        sandbox=asked.sandbox,
        hosts=_hosts(asked),
        told=Model(model, adapter.wires(model)[0]),
    )
    return relaunched(agent, "")


def make_agent(
    kind: str, model: str, asked: SolveOptions, private: Sequence[Path], say: Callable[[str], None]
) -> Agent:
    """From a user's options, with what they leave to PATH and to other variables."""
    given = {name: _variable(name) for name in asked.variables}
    if kind == COMMAND:
        agent = _command_agent(model, asked, private, say)
    else:
        adapter = ADAPTERS[kind]
        if not (found := shutil.which(adapter.program)):
            message = f"{adapter.program} is not on PATH. Run: npm install -g {adapter.package}"
            raise InvalidInput.because("not_found", message)
        api = adapter.api(model)
        url = asked.base_url or os.environ.get(api.url_variable) or api.url
        provider = _provider(url, api.key_variable, model, asked)
        if not provider.key and url == api.url:
            message = f"{adapter.name} needs a key for {url}. Set {api.key_variable}."
            raise InvalidInput.because("no_key", message)
        agent = harness_agent(kind, Path(found), model, provider, asked, private, say)
    key = agent.provider and agent.provider.key
    holding_key = [name for name, value in given.items() if key and value.strip() == key]
    given = {name: value for name, value in given.items() if name not in holding_key}
    agent = replace(agent, given=given, key_variables=[*agent.key_variables, *holding_key])
    return relaunched(agent, "")


@contextmanager
def connected(agent: Agent, observe: Callable[[Record], object] = len) -> Iterator[Agent]:
    """The agent with a gateway and a token of its own, for one task."""
    if agent.provider is None:
        yield agent
        return
    model = (agent.told and agent.told.sent_as) or agent.model
    with open_gateway(agent.provider, model, agent.ledger, observe) as gateway:
        yield relaunched(replace(agent, gateway=gateway), gateway.url)


def relaunched(agent: Agent, url: str, model: Model | None = None) -> Agent:
    """The agent with its harness set up to find the gateway at `url`, and for `model` if given."""
    launch, given = agent.launch, dict(agent.given)
    if told := model or agent.told:
        adapter = ADAPTERS[agent.kind]
        launch = adapter.launch(told, url)
        launch = replace(launch, arguments=[adapter.program, *launch.arguments])
    if agent.gateway and agent.provider:
        # The last two are where the makers' SDKs look.
        addresses = {
            "FULLPASS_BASE_URL": url,
            OPENAI.url_variable: versioned(url),
            ANTHROPIC.url_variable: anthropic_root(url),
        }
        given = {name: value for name, value in given.items() if name not in addresses}
        given |= {name: url for name, value in given.items() if value == agent.provider.url}
        given |= dict.fromkeys(agent.key_variables, agent.gateway.token)
        given |= {} if told else addresses
    environment = {**launch.environment, **given}
    return replace(agent, launch=replace(launch, environment=environment), told=told)


def _command_agent(
    model: str, asked: SolveOptions, private: Sequence[Path], say: Callable[[str], None]
) -> Agent:
    visible, provider = _visible(asked, private, say), None
    if asked.sandbox:
        visible.add_command(asked.command)
    key_variables = ["FULLPASS_API_KEY", *filter(None, [asked.key_variable])]
    if asked.base_url:
        provider = _provider(asked.base_url, _passed_key(asked), model, asked)
    elif asked.key_variable or _has_budget(asked):
        message = "With --key or --budget, a command needs --base-url."
        raise InvalidInput.because("invalid_field", message)
    variables = {
        "FULLPASS_MODEL": model,
        "FULLPASS_EFFORT": asked.effort,
        "FULLPASS_CONTEXT_TOKENS": str(asked.context_tokens or ""),
    }
    stated = {name: value for name, value in variables.items() if value}
    return Agent(
        kind=COMMAND,
        name=asked.name or COMMAND,
        model=model,
        mode=asked.mode,
        effort=asked.effort,
        launch=HarnessLaunch(["/bin/sh", "-c", asked.command], stated),
        visible=visible,
        provider=provider,
        ledger=asked.ledger,
        key_variables=key_variables,
        npm_registry=asked.npm_registry,
        sandbox=asked.sandbox,
        hosts=_hosts(asked),
    )


def _passed_key(asked: SolveOptions) -> str:
    """Which of a command's variables holds the provider's key. Empty if none does."""
    named = [name for name in asked.variables if SECRET_NAME.search(name)]
    # A name such as MAX_TOKENS only looks like a secret's.
    named = [name for name in named if not os.environ[name].isdigit()]
    named = [name for name in named if name.upper().endswith("API_KEY")] or named
    if asked.key_variable is None and len({os.environ[name] for name in named}) > 1:
        message = f"Say with --key which holds the key for --base-url: {' or '.join(named)}."
        raise InvalidInput.because("invalid_field", message)
    return named[0] if named else ""


def _provider(url: str, usual_variable: str, model: str, asked: SolveOptions) -> Provider:
    _address(url)
    name = usual_variable if asked.key_variable is None else asked.key_variable
    key = os.environ.get(name, "").strip()
    if asked.key_variable and not key:
        message = "--key takes the name of a variable that is set, and not the key itself."
        raise InvalidInput.because("no_key", message)
    if not (key.isascii() and key.isprintable()):
        message = f"{name} has a line break or a character that is not ASCII."
        raise InvalidInput.because("no_key", message)
    provider = Provider(url, key, asked.price, asked.more_fields)
    if _has_budget(asked) and provider.cost(model, Tokens()) is None:
        message = f"{model} has no list price, so --budget needs --price."
        raise InvalidInput.because("invalid_field", message)
    return provider


def _has_budget(asked: SolveOptions) -> bool:
    return isinstance(asked.ledger, MemoryLedger) and asked.ledger.budget is not None


def _visible(asked: SolveOptions, private: Sequence[Path], say: Callable[[str], None]) -> Visible:
    visible = Visible(private if asked.sandbox else (), say)
    for path in asked.read:
        visible.add_named(path)
    return visible


def _hosts(asked: SolveOptions) -> frozenset[Address]:
    return frozenset(_address(host if "://" in host else f"https://{host}") for host in asked.hosts)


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
