"""Set each harness up for each model, so that no harness holds back what another would give.

No harness logs the effort that it chose by itself, and some drop one that they were given. So each
is first started against a gateway that passes nothing on, to see what it would send.
"""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from authoring.gateway.requests import Refused
from authoring.gateway.server import open_gateway
from authoring.solve.agent import Agent, SolveOptions, connected, relaunched
from authoring.solve.harnesses import ADAPTERS, COMMAND, OPENAI, UNKNOWN_CONTEXT, ApiFormat, Model
from authoring.solve.in_sandbox import sandbox_workspace
from authoring.solve.pairing.model_server import Offer, ask_server, small_png
from fullpass_formats.logs.values import Record, name, parsed, record, text
from fullpass_formats.problems import InvalidInput

# A model's maker comes before those who resell it.
_PROVIDERS = (
    *("openai", "anthropic", "google", "moonshotai", "deepseek", "zai", "xai", "minimax"),
    *("mistral", "alibaba", "openrouter"),
)
_SECONDS = 120
_PICTURE = "picture.png"
_VERSION = re.compile(r"^(?:[a-z-]+ )?v?(\d+\.\d+\S*)", re.MULTILINE)
_ENTRY = re.compile(r"^\{$.*?^\}$", re.MULTILINE | re.DOTALL)


def version_of(agent: Agent) -> str:
    """Of a known harness."""
    program = agent.launch.arguments[0]
    with sandbox_workspace(agent) as space:
        result = space.exec(f"{program} --version", _SECONDS)
    if not result.ok or not (found := _VERSION.search(result.output)):
        message = f"`{program} --version` fails in the sandbox. If it lacks files, add --read PATH."
        raise InvalidInput.because("not_found", f"{message}\n{result.output[-1000:].strip()}")
    return found[1]


def read_catalogue(agent: Agent) -> dict[str, Record]:
    """Entries by `catalogue_key`. Empty if this version of opencode does not print them."""
    settings = {"provider": {provider: dict[str, object]() for provider in _PROVIDERS}}
    environment = {**agent.launch.environment, "OPENCODE_CONFIG_CONTENT": json.dumps(settings)}
    agent = replace(agent, launch=replace(agent.launch, environment=environment))
    # Into a file, as the list is about as long as the output that `run` keeps.
    with sandbox_workspace(agent) as space:
        if not space.exec("opencode models --verbose > models", _SECONDS).ok:
            return {}
        listing = (space.folder / "models").read_text(errors="replace")
    entries = [record(parsed(entry)) for entry in _ENTRY.findall(listing)]
    return {
        catalogue_key(text(entry.get("id"))): entry
        for provider in reversed(_PROVIDERS)
        for entry in entries
        if entry.get("providerID") == provider
    }


def catalogue_key(model: str) -> str:
    return model.rpartition("/")[2].casefold()


@dataclass(frozen=True)
class FirstRequest:
    model: str
    # Empty if it sent none.
    effort: str
    # Whether it attached the picture that the prompt named with an @.
    has_picture: bool


def first_request(agent: Agent) -> FirstRequest | None:
    """None if the harness sent no request."""
    sent: list[Record] = []

    def record_only(body: Record) -> None:
        # A request without tools is a side job, such as making a title.
        if body.get("tools") or "input" in body:
            sent.append(body)
        raise Refused("This request was only to be recorded.")

    deadline = time.monotonic() + _SECONDS
    with connected(agent, record_only) as trial, sandbox_workspace(trial) as space:
        (picture := space.folder.with_name(_PICTURE)).write_bytes(small_png())
        space.start_from({_PICTURE: picture})
        space.run_harness(
            f"Describe @{_PICTURE}", len, len, lambda: bool(sent) or time.monotonic() > deadline
        )
    if not sent:
        return None
    body = sent[0]
    effort = (
        body.get("reasoning_effort")
        or record(body.get("reasoning")).get("effort")
        or record(body.get("output_config")).get("effort")
    )
    has_picture = "data:image/" in json.dumps(body.get("messages") or body)
    return FirstRequest(name(body.get("model")), name(effort), has_picture)


class Fitter:
    def __init__(self, asked: SolveOptions, say: Callable[[str], None]) -> None:
        self._asked, self._say = asked, say
        self._catalogue: dict[str, Record] | None = None

    def fit(self, agent: Agent, offer: Offer | None = None) -> Agent:
        """Raises InvalidInput for a pair that cannot work, or cannot work at the effort asked.

        The model's server is asked what it offers, unless that is given.
        """
        if agent.kind == COMMAND:
            return agent
        model = self._model(agent, offer or self._ask_server(agent))
        sent = first_request(relaunched(agent, "", model))
        if sent and model.effort and sent.effort != model.effort:
            message = (
                f'Asked for the effort "{model.effort}", {agent.name} would send {agent.model} '
                f"""{f'"{sent.effort}"' if sent.effort else "none"}. Nothing was run. """
                "Give a level that the pair supports, or leave --effort out."
            )
            raise InvalidInput.because("unusable_pair", message)
        if sent:
            model = replace(model, sent_as=sent.model, harness_knows_images=sent.has_picture)
        effort = sent.effort if sent else model.effort
        pictures = "with pictures" if model.sees_images else "without pictures, which it refuses"
        self._say(
            f"{agent.name} calls {agent.model} through /{model.wire}, {pictures}, "
            f"at {f'the effort {effort}' if effort else 'its own default effort'}."
        )
        return replace(relaunched(agent, "", model), effort=effort)

    def _ask_server(self, agent: Agent) -> Offer:
        assert agent.provider
        wires = ADAPTERS[agent.kind].wires(agent.model)
        if agent.provider.url == OPENAI.url and ApiFormat.RESPONSES in wires:
            wires = (ApiFormat.RESPONSES,)
        with open_gateway(agent.provider, agent.model, agent.ledger) as gateway:
            return ask_server(
                gateway.url, gateway.token, agent.model, wires, agent.name, self._asked.effort
            )

    def _model(self, agent: Agent, offer: Offer) -> Model:
        return Model(
            agent.model,
            offer.wire,
            offer.sees_images,
            effort=self._asked.effort,
            context_tokens=self._asked.context_tokens,
            opencode_entry=self._opencode_entry(agent) if agent.kind == "opencode" else {},
        )

    def _opencode_entry(self, agent: Agent) -> Record:
        if self._catalogue is None:
            self._catalogue = read_catalogue(agent)
        entry = self._catalogue.get(catalogue_key(agent.model), {})
        if not entry and not self._asked.context_tokens:
            self._say(
                f"opencode does not know {agent.model}, and is told that it reads "
                f"{UNKNOWN_CONTEXT:,} tokens. If it does not, give --context-tokens."
            )
        return entry
