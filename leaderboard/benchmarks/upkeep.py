"""Close, reopen, edit and remove benchmarks, and set their current version and floor."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Concat

from fullpass_formats.grades.scoring import report
from fullpass_formats.grades.verdicts import Verdict
from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.caching import revisions
from leaderboard.events import Tag
from leaderboard.models import Benchmark, BenchmarkVersion, Grader, User


def open_for_grading() -> QuerySet[Benchmark]:
    """The benchmarks to which a run can be submitted."""
    return Benchmark.objects.filter(
        is_closed=False, current_version__contents=BenchmarkVersion.Contents.APPS
    ).select_related("current_version")


def check_open(benchmark: Benchmark) -> None:
    if benchmark.is_closed:
        message = f"{benchmark} is closed to new runs. Its board stays as it is."
        raise InvalidInput.because("benchmark_closed", message, "benchmark")


def _lock(benchmark: Benchmark) -> None:
    revisions.bump(benchmark.id)
    try:
        benchmark.refresh_from_db()
    except Benchmark.DoesNotExist:
        raise InvalidInput.because("removed", f"{benchmark} has been removed.") from None


def _lock_version(version: BenchmarkVersion) -> Benchmark:
    _lock(version.benchmark)
    if not version.benchmark.versions.filter(id=version.id).exists():
        raise InvalidInput.because("removed", f"{version} has been removed.")
    return version.benchmark


@transaction.atomic
def set_closed(benchmark: Benchmark, closed: bool, actor: User, reason: str = "") -> None:
    """Runs that are under way finish, and any run can still be published or regraded."""
    _lock(benchmark)
    if benchmark.is_closed != closed:
        benchmark.is_closed = closed
        benchmark.save(update_fields=["is_closed"])
        tag = Tag.BENCHMARK_CLOSED if closed else Tag.BENCHMARK_REOPENED
        events.record(tag, benchmark, actor, reason)


@transaction.atomic
def edit(
    version: BenchmarkVersion, actor: User, *, name: str, description: str, caveats: Sequence[str]
) -> None:
    """Wording changes no score, so it makes no new version. Caveats belong to one version."""
    benchmark = _lock_version(version)
    version.refresh_from_db(fields=["caveats"])
    edits = {
        "name": (benchmark.name, name),
        "description": (benchmark.description, description),
        f"caveats of version {version.label}": (version.caveats, list(caveats)),
    }
    if changed := [what for what, (old, new) in edits.items() if old != new]:
        benchmark.name, benchmark.description, version.caveats = name, description, list(caveats)
        benchmark.save(update_fields=["name", "description"])
        version.save(update_fields=["caveats"])
        events.record(Tag.BENCHMARK_EDITED, benchmark, actor, f"Changed: {', '.join(changed)}")


@transaction.atomic
def make_current(version: BenchmarkVersion, actor: User) -> None:
    benchmark = _lock_version(version)
    if benchmark.current_version_id != version.id:
        benchmark.current_version = version
        benchmark.save(update_fields=["current_version"])
        events.record(Tag.VERSION_CHOSEN, benchmark, actor, f"Version {version.label}")


def successor_of(version: BenchmarkVersion) -> BenchmarkVersion | None:
    """The version that is current once this one is gone. None if it is the only one."""
    benchmark = version.benchmark
    if benchmark.current_version_id != version.id:
        return benchmark.current_version
    return benchmark.versions.exclude(id=version.id).last()


def check_unused(version: BenchmarkVersion) -> None:
    if version.runs.exists():
        message = f"{version} has runs, so it cannot be removed. You can close the benchmark."
        raise InvalidInput.because("in_use", message)


@transaction.atomic
def remove_version(version: BenchmarkVersion, actor: User) -> None:
    """Removing the only version removes the benchmark, and frees its slug."""
    benchmark = _lock_version(version)
    check_unused(version)
    benchmark.current_version = successor_of(version)
    benchmark.save(update_fields=["current_version"])
    events.record(Tag.VERSION_REMOVED, benchmark, actor, f"Version {version.label}")
    version.delete()
    if benchmark.current_version is None:
        # The log keeps its events, which from now on name it in their text.
        named = Concat(Value(f"{benchmark.slug}: "), "reason", output_field=TextField())
        benchmark.events.update(benchmark=None, reason=named)
        events.record(Tag.BENCHMARK_REMOVED, None, actor, f"{benchmark.slug} ({benchmark})")
        benchmark.delete()


@transaction.atomic
def remove_benchmark(benchmark: Benchmark, actor: User) -> None:
    """Refused unless every version is unused."""
    _lock(benchmark)
    for version in benchmark.versions.all():
        remove_version(version, actor)


@transaction.atomic
def keep_floor(
    version: BenchmarkVersion, grader: Grader, verdicts: Mapping[str, Sequence[Verdict]]
) -> None:
    revisions.bump(version.benchmark_id)
    tracks = dict(version.tasks.values_list("key", "track"))
    for task_set in version.task_sets.all():
        counts = task_set.for_uploads().counts
        if not (held := {k: verdicts[k] for k, track in tracks.items() if counts(k, track)}):
            continue
        summary = report(held)["summary"]
        task_set.floors[grader.slug] = {m: summary[m] for m in ("full_pass", "strict", "graded")}
        task_set.save(update_fields=["floors"])
