"""What a launch would run, whether it can, and what it would cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple, TypeVar

from django.db.models import Q

from authoring.gateway.spending import Tokens
from authoring.solve.turns import can_be_graded_in_place
from fullpass_formats.problems import InvalidInput, ProblemList
from fullpass_formats.runs.effort import Effort
from fullpass_formats.runs.run_settings import RunSettings
from leaderboard import access, formatting
from leaderboard.benchmarks.case_files import harbor_config
from leaderboard.benchmarks.upkeep import check_open
from leaderboard.models import BenchmarkVersion, Harness, LanguageModel, Solution, User
from leaderboard.names import aliases
from leaderboard.results.conditions import Limits
from leaderboard.results.turns import feedback_of
from submissions.launches import configuration
from submissions.launches.configuration import API_NAMES, Api, read_configuration
from submissions.models import Job

MOST_REPEATS, MOST_ATTEMPTS = 20, 50_000
# For a benchmark that sets no cap. Without one, a free model could hold a worker for ever.
LONGEST_SECONDS = 3 * 3600
# What a task is taken to use until this site has seen one: about 30 calls, mostly cached.
ASSUMED = Tokens(fresh_input=50_000, cache_read=900_000, cache_write=50_000, output=20_000)
_SAMPLE = 500
# Prices are read off one request, and a whole task's tokens would get the rate for long prompts.
_CALLS = 50

Offered = TypeVar("Offered")


def queue_for(harness: configuration.Harness, provider: str, needs_engine: bool) -> str:
    """It names all that a worker must have, so only a worker that has it takes the job."""
    parts = [Job.AGENTS, harness.key, harness.version, provider, *["containers"] * needs_engine]
    # The file broker ends a message's name with a dot and its queue.
    return "_".join(parts).replace(".", "-")


class Pair(NamedTuple):
    model: configuration.Model
    harness: configuration.Harness

    @property
    def api(self) -> Api | None:
        """The first that both speak."""
        spoken = self.harness.apis_for(self.model.name)
        return next((api for api in spoken if api in self.model.apis), None)

    @property
    def tags(self) -> aliases.Tags:
        return aliases.Tags(self.model.name, self.harness.name, self.harness.version)

    @property
    def settings(self) -> dict[str, str]:
        mode = "" if self.harness.table.command else "agentic"
        return RunSettings(self.model.table.effort, mode).stated()

    @property
    def obstacle(self) -> str:
        """Why it cannot work. Empty if it can."""
        if self.api:
            return ""
        spoken, served = (
            " or ".join(API_NAMES[api] for api in apis)
            for apis in (self.harness.apis_for(self.model.name), self.model.apis)
        )
        return (
            f"{self.harness.name} cannot work with {self.model.name}. It calls the {spoken} API, "
            f"and {self.model.provider.name} serves that model through {served}."
        )

    def queue(self, needs_engine: bool) -> str:
        return queue_for(self.harness, self.model.provider.name, needs_engine)


@dataclass(frozen=True)
class Plan:
    person: User
    # The person, or a team of theirs.
    owner: User
    version: BenchmarkVersion
    pairs: list[Pair]
    repeats: int
    follow_ups: int

    @cached_property
    def feedback(self) -> str:
        return feedback_of(self.version) if self.follow_ups else ""

    @cached_property
    def limits(self) -> Limits:
        # A Harbor task has a time limit of its own.
        needs_one = self.version.tasks.filter(is_harbor=False).exists()
        seconds = self.version.cap_seconds or (LONGEST_SECONDS if needs_one else None)
        return Limits(seconds=seconds, turns=self.version.cap_turns, follow_ups=self.follow_ups)


def make_plan(
    person: User,
    owner: User,
    version: BenchmarkVersion,
    models: Sequence[str],
    harnesses: Sequence[str],
    repeats: int = 1,
    follow_ups: int = 0,
) -> Plan:
    """Refuses whatever cannot work, naming every reason."""
    if not (offer := read_configuration()):
        message = "This site runs no agents: its operator has configured no model and harness."
        raise InvalidInput.because("launches_off", message)
    if version.contents != BenchmarkVersion.Contents.APPS:
        message = (
            f"This site does not have the tasks of {version.benchmark}, so it cannot run them."
        )
        raise InvalidInput.because("not_gradable", message, "benchmark")
    check_open(version.benchmark)
    problems = ProblemList()
    chosen_models = _chosen("models", models, offer.models, problems)
    chosen_harnesses = _chosen("harnesses", harnesses, offer.harnesses, problems)
    pairs = [Pair(model, harness) for model in chosen_models for harness in chosen_harnesses]
    for obstacle in filter(None, (pair.obstacle for pair in pairs)):
        problems.add("unusable_pair", obstacle, "harnesses")
    if (attempts := len(pairs) * repeats * version.tasks.count()) > MOST_ATTEMPTS:
        message = f"That is {attempts:,} attempts at a task. A launch may have {MOST_ATTEMPTS:,}."
        problems.add("too_large", message, "repeats")
    problems.refuse_if_any()
    return Plan(person, owner, version, pairs, repeats, follow_ups)


def _chosen(
    field: str, names: Sequence[str], offered: Mapping[str, Offered], problems: ProblemList
) -> list[Offered]:
    if unknown := next((name for name in names if name not in offered), None):
        message = f'This site does not offer "{unknown}". It has: {", ".join(offered)}.'
        problems.add("not_offered", message, field)
    return [offered[name] for name in dict.fromkeys(names) if name in offered]


@dataclass(frozen=True)
class PairEstimate:
    pair: Pair
    # In US dollars, for a first turn.
    per_task: float
    # What its tokens rest on, in words.
    basis: str


@dataclass(frozen=True)
class Estimate:
    pairs: list[PairEstimate]
    runs: int
    tasks: int
    limits: Limits
    # In US dollars: with no follow-up, and with every follow-up, each as dear as the first turn.
    low: float
    high: float


def estimate(plan: Plan) -> Estimate:
    pairs = [_estimate_of(plan, pair) for pair in plan.pairs]
    # A task that is left out of the scores is still paid for if it can be graded in place.
    left_out = plan.version.tasks.filter(needs_running_process=True)
    unattempted = sum(not can_be_graded_in_place(harbor_config(task)) for task in left_out)
    tasks = plan.version.tasks.count() - unattempted
    low = sum(each.per_task for each in pairs) * tasks * plan.repeats
    runs = len(pairs) * plan.repeats
    return Estimate(pairs, runs, tasks, plan.limits, low, low * (1 + plan.follow_ups))


def _estimate_of(plan: Plan, pair: Pair) -> PairEstimate:
    tokens, basis = _usual_tokens(plan, pair)
    one_call = Tokens(*(round(count / _CALLS) for count in vars(tokens).values()))
    cost = (
        pair.model.cost(tokens) if pair.model.price else _CALLS * (pair.model.cost(one_call) or 0)
    )
    return PairEstimate(pair, float(cost or 0), basis)


def _usual_tokens(plan: Plan, pair: Pair) -> tuple[Tokens, str]:
    """From the most alike runs on this benchmark, among those that the person may see."""
    model = aliases.find_named(LanguageModel.objects.all(), pair.model.name)
    harness = aliases.find_named(Harness.objects.all(), pair.harness.name)
    same_harness = Q(harness_version__harness=harness)
    runs = access.visible_runs(plan.person).filter(version__benchmark=plan.version.benchmark_id)
    for alike, whose in (
        (same_harness & Q(model=model), "this model in this harness"),
        (same_harness, "other models in this harness"),
        (Q(), "other agents"),
    ):
        solutions = Solution.objects.filter(run__in=runs.filter(alike), effort__isnull=False)
        latest = solutions.order_by("-id").values_list("effort", flat=True)[:_SAMPLE]
        if known := [effort for effort in map(Effort.model_validate, latest) if effort.tokens]:
            means = (fmean(getattr(each, kind) or 0 for each in known) for kind in vars(ASSUMED))
            tasks = formatting.counted(len(known), "earlier task")
            return Tokens(*map(round, means)), f"the mean tokens of {tasks} by {whose}"
    given, output = formatting.tokens(ASSUMED.input), formatting.tokens(ASSUMED.output)
    return ASSUMED, (
        f"a guess of {given} input tokens, mostly cached, and {output} output tokens, since no "
        "run of this benchmark gives its tokens"
    )
