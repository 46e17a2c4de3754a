"""Which agents this machine can run, and how it sets one up from the operator's configuration."""

import logging
import os
import shutil
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cachetools import cached
from django.conf import settings

from authoring.gateway.provider import Provider as GatewayProvider
from authoring.gateway.spending import Ledger, MemoryLedger
from authoring.solve import harnesses
from authoring.solve.agent import Agent, SolveOptions, harness_agent, make_agent, relaunched
from authoring.solve.harnesses import ADAPTERS, ANTHROPIC, COMMAND, OPENAI
from authoring.solve.pairing.fitting import Fitter, version_of
from authoring.solve.pairing.model_server import Offer
from fullpass_formats.problems import InvalidInput
from grading.doctor import Diagnosis
from grading.environments.engine import has_engine
from grading.faults import PlatformFault
from grading.options import GradingOptions
from grading.sandbox.scratch import scratch_folder
from submissions.jobs import job_logging
from submissions.launches.configuration import (
    APIS,
    Configuration,
    Harness,
    Model,
    Provider,
    read_configuration,
)
from submissions.launches.planning import Pair, queue_for

logger = logging.getLogger(__name__)

# Setting a harness up for a model starts it once, so that is done once in each process.
_fitted: dict[str, harnesses.Model] = {}
_fitting = threading.Lock()


def agent_for(pair: Pair, ledger: Ledger) -> Agent:
    """Raises InvalidInput for what the operator has to mend."""
    agent, asked = _unfitted(pair.harness, pair.model, ledger)
    provider = replace(_gateway_provider(pair.model), key=_key_of(pair.model.provider))
    agent = replace(agent, provider=provider)
    if agent.kind == COMMAND:
        return agent
    if not pair.api:
        raise InvalidInput.because("unusable_pair", pair.obstacle)
    with _fitting:
        if repr(pair) not in _fitted:
            offer = Offer(APIS[pair.api], pair.model.table.images)
            told = Fitter(asked, logger.info).fit(agent, offer).told
            if not (told and told.sent_as):
                raise PlatformFault("The harness sent no request when it was tried.")
            _fitted[repr(pair)] = told
    return relaunched(agent, "", _fitted[repr(pair)])


def _gateway_provider(model: Model) -> GatewayProvider:
    provider = GatewayProvider(model.provider.url, "", model.price, model.provider.more_fields)
    return replace(provider, longest_reply=model.table.output_tokens or provider.longest_reply)


def _key_of(provider: Provider) -> str:
    if not (name := provider.key_variable):
        return ""
    job_logging.key_variables.add(name)
    if not (key := os.environ.get(name, "").strip()):
        raise InvalidInput.because("no_key", f"{name} is not set.")
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput.because("no_key", f"{name} holds a character that no key has.")
    return key


def _unfitted(harness: Harness, model: Model, ledger: Ledger) -> tuple[Agent, SolveOptions]:
    """It has no key. Refuses a harness that is missing, or is not at its pinned version."""
    options, table = GradingOptions.from_environment(), harness.table
    if not options.sandbox:
        message = "Outside the sandbox an agent could read the keys. Unset FULLPASS_NO_SANDBOX."
        raise InvalidInput.because("no_sandbox", message)
    asked = SolveOptions(
        options.npm_registry,
        command=table.command,
        name=harness.name,
        effort=model.table.effort,
        context_tokens=model.table.context_tokens,
        read=table.read,
        ledger=ledger,
    )
    # Other tasks are graded beside this folder, so what lies above it holds their tests.
    with scratch_folder() as scratch:
        private = [settings.DATA_DIR, scratch]
    if table.command:
        agent = make_agent(COMMAND, model.name, asked, private, logger.info)
        usual = [OPENAI.key_variable, ANTHROPIC.key_variable]
        return replace(agent, key_variables=[*agent.key_variables, *usual]), asked
    name = table.program or ADAPTERS[harness.key].program
    if not (found := shutil.which(name)):
        raise InvalidInput.because("not_found", f"There is no program {name}.")
    program, provider = Path(found), _gateway_provider(model)
    agent = harness_agent(harness.key, program, model.name, provider, asked, private, logger.info)
    if (installed := _installed_version(agent, program)) != harness.version:
        message = f"{program} is at version {installed}, and {harness.version} is pinned."
        raise InvalidInput.because("other_version", message)
    return agent, asked


@cached({}, key=lambda _, program: (program.resolve(), program.stat().st_ctime_ns))
def _installed_version(agent: Agent, program: Path) -> str:
    """Asked again if the program is replaced under a running worker."""
    return version_of(agent)


def _provider_findings(offer: Configuration) -> Iterator[tuple[Provider, Diagnosis]]:
    for provider in offer.providers:
        name = f"Provider {provider.name}"
        try:
            detail = f"its key is in {provider.key_variable}" if _key_of(provider) else "no key"
            yield provider, Diagnosis(name, ok=True, required=True, detail=detail)
        except InvalidInput as refusal:
            remedy = "Set it on each worker that should call this provider."
            yield provider, Diagnosis(name, False, True, str(refusal), remedy)


def _harness_findings(offer: Configuration) -> Iterator[tuple[Harness, Diagnosis]]:
    any_model = next(iter(offer.models.values()))
    for harness in offer.harnesses.values():
        name = f"Harness {harness.key}"
        try:
            _unfitted(harness, any_model, MemoryLedger())
            yield harness, Diagnosis(name, ok=True, required=True, detail=harness.version)
        except (InvalidInput, PlatformFault) as refusal:
            remedy = "Correct its entry in FULLPASS_LAUNCH_CONFIG."
            if adapter := ADAPTERS.get(harness.key):
                remedy = f"Run: npm install -g {adapter.package}@{harness.version}"
            yield harness, Diagnosis(name, False, True, str(refusal), remedy)


def survey() -> tuple[list[Diagnosis], list[str]]:
    """What this machine has and lacks for launches, and the queues that it can therefore serve."""
    remedy = "To have this site run agents, name models and harnesses in FULLPASS_LAUNCH_CONFIG."
    try:
        offer = read_configuration()
    except InvalidInput as refusal:
        return [Diagnosis("Launches", False, True, str(refusal), "Correct that file.")], []
    if not offer:
        is_wanted = bool(settings.LAUNCH_CONFIG)
        return [Diagnosis("Launches", False, is_wanted, "none is configured", remedy)], []
    providers, found = list(_provider_findings(offer)), list(_harness_findings(offer))
    queues = [
        queue_for(harness, provider.name, needs_engine)
        for needs_engine in {False, has_engine()}
        for harness, installed in found
        for provider, keyed in providers
        if installed.ok and keyed.ok
    ]
    return [finding for _, finding in (*providers, *found)], queues
