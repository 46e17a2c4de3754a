"""The result.json of a Harbor trial: what is read of it, whether it is valid, and its usage."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from fullpass_formats.importers.conditions import summary_of, without_secrets
from fullpass_formats.importers.shapes import Spending
from fullpass_formats.runs.effort import Amount, Count
from fullpass_formats.schemas import Document, Name

TRIAL_FILE = "result.json"
# In a trial's folder, what `harbor run --plugin fullpass` saved.
LAYER_FILE = "changes.layer.tar.gz"
# The marks of a task from `fullpass harbor export`, whose verifier grades nothing.
EXPORTED_PREFIX, UNGRADED_REWARD = "fullpass-export/", "not_graded_see_fullpass"
# The exceptions after which Harbor 0.26 holds a reward invalid. Any other leaves it valid.
_OF_PROVIDER = """
    AgentAuthenticationError APIConnectionError ApiConnectionClosedError ApiConnectionError APIError
    ApiError ApiInternalServerError ApiOverloadedError ApiProviderResourceNotFoundError
    ApiRateLimitError ApiResponseStalledError APIResponseValidationError ApiUsageLimitError
    AuthenticationError BadRequestError BudgetExceededError InternalServerError ModelNotFoundError
    NetworkConnectionError NotFoundError PermissionDeniedError RateLimitError
    ServiceUnavailableError Timeout UnknownApiError UnprocessableEntityError
    UnsupportedModelParametersError UnsupportedParamsError
"""
_OF_CLUSTER = """
    AgentSetupTimeoutError CancelledError DspyImportError EnvironmentStartTimeoutError
    GKEExecStreamClosedError GKEPodNotFoundError HealthcheckError MemoryLimitExceededError
    MissingExtraError RegradeError RuntimeRequestError SandboxBuildFailedError
    SandboxLikelyOutOfMemoryError ServiceOperationsUnsupportedError SSHAccessError VercelScopeError
"""
_OF_VERIFIER = """
    AddTestsDirError DownloadVerifierDirError RewardFileEmptyError RewardFileNotFoundError
    VerifierOutputParseError VerifierTimeoutError
"""
VERIFIER_ERRORS = frozenset(_OF_VERIFIER.split())
_VOIDING = VERIFIER_ERRORS.union(_OF_PROVIDER.split(), _OF_CLUSTER.split())

Moment = Annotated[datetime, AfterValidator(lambda at: at.replace(tzinfo=at.tzinfo or UTC))]
_Number = Annotated[float, Field(allow_inf_nan=False)]
_Summary = Annotated[str, BeforeValidator(summary_of)]


class _Model(Document):
    name: Name = ""


class _Agent(Document):
    name: Name = ""
    version: Name = ""
    model_info: _Model = _Model()


# Harbor's field "kwargs" clashes with the **kwargs of the __init__ that mypy's plugin writes.
class _AgentSettings(Document):  # type: ignore[no-redef]
    model_name: Name = ""
    override_timeout_sec: _Number | None = None
    max_timeout_sec: _Number | None = None
    kwargs: Annotated[dict[str, Any], BeforeValidator(without_secrets)] = {}
    skills: _Summary = ""
    mcp_servers: _Summary = ""
    env: _Summary = ""


class _Machine(Document):
    override_cpus: _Number | None = None
    override_memory_mb: _Number | None = None


class _Settings(Document):
    timeout_multiplier: _Number | None = None
    agent_timeout_multiplier: _Number | None = None
    agent: _AgentSettings = _AgentSettings()
    environment: _Machine = _Machine()


class _Usage(Document):
    n_input_tokens: Count | None = None
    n_cache_tokens: Count | None = None
    n_output_tokens: Count | None = None
    cost_usd: Amount | None = None


class _Verifier(Document):
    rewards: dict[str, _Number | None] = {}


class _Policy(Document):
    has_valid_reward: bool | None = None


class _Exception(Document):
    exception_type: Name = ""
    policy: _Policy = _Policy()
    policy_override: _Policy = _Policy()

    @property
    def voids_reward(self) -> bool:
        for policy in (self.policy_override, self.policy):
            if policy.has_valid_reward is not None:
                return not policy.has_valid_reward
        return self.exception_type in _VOIDING


class _Span(Document):
    started_at: Moment | None = None
    finished_at: Moment | None = None


class _Step(Document):
    agent_result: _Usage = _Usage()
    agent_execution: _Span = _Span()
    exception_info: _Exception = _Exception()


class TrialResult(_Step):
    """All that is read of a trial's file. The rest can hold the agent's keys."""

    task_name: Name
    trial_name: str = ""
    started_at: Moment | None = None
    config: _Settings = _Settings()
    agent_info: _Agent = _Agent()
    verifier_result: _Verifier = _Verifier()
    reward_valid: bool | None = None
    step_results: list[_Step] = []

    @property
    def outage(self) -> str:
        """The exception for which Harbor voids this trial's reward, if there is one."""
        raised = [step.exception_info for step in (self, *self.step_results)]
        voiding = [each.exception_type for each in raised if each.voids_reward]
        if self.reward_valid is False and self.verifier_result.rewards:
            voiding += [*filter(None, (each.exception_type for each in raised)), "no cause given"]
        return "" if self.reward_valid else next(iter(voiding), "")

    @property
    def options(self) -> dict[str, Any]:
        """Those that may change what the run is."""
        config = self.config
        return {
            "timeout_multiplier": config.timeout_multiplier,
            "agent_timeout_multiplier": config.agent_timeout_multiplier,
            "override_timeout_sec": config.agent.override_timeout_sec,
            "max_timeout_sec": config.agent.max_timeout_sec,
            **vars(config.environment),
            **config.agent.kwargs,
        }

    @property
    def equipment(self) -> dict[str, str]:
        """What the agent was given. Agents that differ in it have rows of their own."""
        agent = self.config.agent
        given = {"skills": agent.skills, "MCP_servers": agent.mcp_servers, "variables": agent.env}
        return {name: summary for name, summary in given.items() if summary}

    @property
    def usage(self) -> Spending:
        """Its input is as Harbor gives it, until `with_cache_apart`. Steps are added up."""
        own = _usage_of(self)
        of_steps = map(_sum_of_known, zip(*map(_usage_of, self.step_results), strict=True))
        summed = Spending(*of_steps)
        return Spending(*(b if a is None else a for a, b in zip(own, summed, strict=True)))


def with_cache_apart(usages: Sequence[Spending]) -> list[Spending]:
    """Takes one agent's trials. Harbor means input to include cached tokens, but not all do so."""
    if any((usage.cache_read or 0) > (usage.fresh_input or 0) for usage in usages):
        return list(usages)
    return [
        usage._replace(fresh_input=usage.fresh_input - usage.cache_read)
        if usage.fresh_input and usage.cache_read
        else usage
        for usage in usages
    ]


def seconds_between(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start).total_seconds() if start and end and start <= end else None


def _usage_of(step: _Step) -> Spending:
    usage, span = step.agent_result, step.agent_execution
    return Spending(
        fresh_input=usage.n_input_tokens,
        cache_read=usage.n_cache_tokens,
        output=usage.n_output_tokens,
        cost_usd=usage.cost_usd,
        seconds=seconds_between(span.started_at, span.finished_at),
    )


def _sum_of_known(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None
