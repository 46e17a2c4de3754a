"""Set each harness up for each model, so that no harness holds back what another would give."""

from collections.abc import Callable
from dataclasses import replace

from authoring.solve.agent import Agent, SolveOptions, relaunched
from authoring.solve.harnesses import ADAPTERS, COMMAND, OPENAI, UNKNOWN_CONTEXT, ApiFormat, Model
from authoring.solve.pairing.first_request import first_request
from authoring.solve.pairing.model_server import ask_server
from authoring.solve.pairing.opencode_catalogue import catalogue_key, read_catalogue
from fullpass_formats.logs.values import Record
from fullpass_formats.problems import InvalidInput


class Fitter:
    def __init__(self, asked: SolveOptions, say: Callable[[str], None]) -> None:
        self._asked, self._say = asked, say
        self._catalogue: dict[str, Record] | None = None

    def fit(self, agent: Agent) -> Agent:
        """Raises InvalidInput for a pair that cannot work, or cannot work at the effort asked."""
        if agent.kind == COMMAND:
            return agent
        model = self._model(agent)
        sent = first_request(lambda url: relaunched(agent, model, url))
        if sent and model.effort and sent.effort != model.effort:
            message = (
                f'Asked for the effort "{model.effort}", {agent.name} would send {agent.model} '
                f"""{f'"{sent.effort}"' if sent.effort else "none"}. Nothing was run. """
                "Give a level that the pair supports, or leave --effort out."
            )
            raise InvalidInput.because("unusable_pair", message)
        if sent and not sent.has_picture:
            model = replace(model, harness_knows_images=False)
        effort = sent.effort if sent else model.effort
        pictures = "with pictures" if model.sees_images else "without pictures, which it refuses"
        self._say(
            f"{agent.name} calls {agent.model} through /{model.wire}, {pictures}, "
            f"at {f'the effort {effort}' if effort else 'its own default effort'}."
        )
        return replace(relaunched(agent, model, agent.url), effort=effort)

    def _model(self, agent: Agent) -> Model:
        adapter = ADAPTERS[agent.kind]
        api, wires = adapter.api(agent.model), adapter.wires(agent.model)
        if agent.url == OPENAI.url and ApiFormat.RESPONSES in wires:
            wires = (ApiFormat.RESPONSES,)
        key = agent.launch.environment[api.key_variable]
        offer = ask_server(agent.url, key, agent.model, wires, agent.name, self._asked.effort)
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
