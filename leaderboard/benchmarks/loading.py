"""Load benchmarks. Loading changed contents under a known slug makes a new version."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from django.db import transaction
from django.db.models import Q

from fullpass_formats.benchmarks import tasks as folder
from fullpass_formats.benchmarks.benchmark_archives import opened_benchmark
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.benchmarks.harbor_tasks import is_harbor_task
from fullpass_formats.benchmarks.task_files import is_solution
from fullpass_formats.files.file_names import Links
from fullpass_formats.importers.task_lists import ids_in_file, ids_in_task_folder
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from leaderboard import blobs, events
from leaderboard.benchmarks.case_files import graded_entries, starting_entries, store_cases
from leaderboard.caching import revisions
from leaderboard.models import Benchmark, BenchmarkVersion, Criterion, Task, TaskSet, User

Contents = BenchmarkVersion.Contents
ARCHIVE_ENDINGS = (".zip", ".tar", ".gz", ".tgz", ".zst")


@dataclass(frozen=True)
class UnloadedBenchmark:
    """A benchmark that has been read, and whose files are stored, but that is not loaded yet."""

    slug: str
    source: folder.Benchmark
    contents: Contents
    trees: Mapping[str, str]

    def load(self, actor: User | None = None) -> BenchmarkVersion:
        return add_version(self.slug, self.source, self.contents, trees=self.trees, actor=actor)


def add_benchmark(path: Path, slug: str, actor: User | None = None) -> BenchmarkVersion:
    return read_candidate(path, slug).load(actor)


def read_candidate(path: Path, slug: str) -> UnloadedBenchmark:
    """Read a benchmark folder or archive, or else any list of tasks to import results for."""
    _check_slug(slug)
    if path.is_file() and not path.name.lower().endswith(ARCHIVE_ENDINGS):
        return _task_list(slug, ids_in_file(path))
    with opened_benchmark(path) as root:
        try:
            source = read_benchmark(root)
        except InvalidInput as refusal:
            return _as_task_list(slug, root, refusal)
        trees = store_cases(source.tasks)
    if not source.has_settings:
        name = _title_of(slug) if source.name == slug else source.name
        source = _inherit(slug, replace(source, name=name))
    return UnloadedBenchmark(slug, source, Contents.APPS, trees)


def _as_task_list(slug: str, root: Path, refusal: InvalidInput) -> UnloadedBenchmark:
    """Other tools' task folders give their ids. Harbor tasks with verifiers were meant to run."""
    if not (ids := ids_in_task_folder(root)):
        raise refusal
    scripts = root.rglob("tests/test.sh")
    if not any(is_harbor_task(script.parent.parent) for script in scripts):
        return _task_list(slug, ids)
    if refusal.problems[0].code == "several_benchmarks":
        listed = _task_list(slug, ids)
        message = "Only the ids were read. To grade these tasks, put them side by side in a folder."
        source = replace(listed.source, warnings=(Problem("several_benchmarks", message),))
        return replace(listed, source=source)
    message = "Mend or remove those tasks. Or, only to import results, load a list of the ids."
    raise InvalidInput([*refusal.problems, Problem("not_gradable", message)])


def add_task_list(slug: str, ids: Sequence[str], actor: User | None = None) -> BenchmarkVersion:
    _check_slug(slug)
    return _task_list(slug, ids).load(actor)


def _check_slug(slug: str) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", slug):
        message = "Use up to 60 lower-case letters, digits, hyphens and underscores."
        raise InvalidInput.because("invalid_slug", message, "slug")


def _task_list(slug: str, ids: Sequence[str]) -> UnloadedBenchmark:
    tasks = tuple(folder.Task(key, Path(), "", ()) for key in ids)
    return UnloadedBenchmark(
        slug, _inherit(slug, folder.Benchmark(_title_of(slug), tasks)), Contents.TASK_IDS, {}
    )


def _title_of(slug: str) -> str:
    """For tasks that come with no name. It stands until a maintainer edits it."""
    title = " ".join(word.capitalize() for word in re.split("[-_]+", slug))
    for name in ("SWE-bench", "Terminal-Bench"):
        title = re.sub(name.replace("-", " ?"), name, title, flags=re.IGNORECASE)
    return title


def _inherit(slug: str, source: folder.Benchmark) -> folder.Benchmark:
    """Tasks that come with no settings keep the name and caps that the benchmark has now."""
    benchmark = Benchmark.objects.filter(slug=slug).first()
    if benchmark is None or (current := benchmark.current_version) is None:
        return source
    return replace(
        source,
        name=benchmark.name,
        description=benchmark.description,
        caps=folder.Caps(current.cap_seconds, current.cap_turns),
        track_names=dict(current.task_sets.values_list("key", "name")),
    )


@transaction.atomic
def add_version(
    slug: str,
    source: folder.Benchmark,
    contents: Contents,
    *,
    trees: Mapping[str, str] | None = None,
    track_sizes: Mapping[str, int] | None = None,
    actor: User | None = None,
) -> BenchmarkVersion:
    """Make `source` the current version. `track_sizes` counts tasks whose files we do not have."""
    trees = trees or {}
    sizes = track_sizes or Counter(task.track for task in source.tasks)
    # A solution changes no score, so adding or fixing one keeps the version and its board.
    graded = {key: blobs.digest_of_tree(graded_entries(tree)) for key, tree in trees.items()}

    benchmark, _ = Benchmark.objects.get_or_create(slug=slug, defaults={"name": slug})
    revisions.bump(benchmark.id)
    version = _loaded_before(benchmark, source, sizes, trees, graded)
    if version is None:
        version = benchmark.versions.create(
            label=_free_label(benchmark, source.version),
            digest=_digest(source, sizes, graded),
            contents=contents,
            criteria_public=source.criteria_public,
            cap_seconds=source.caps.seconds,
            cap_turns=source.caps.turns,
            require_logs=source.require_logs,
        )
        _add_tasks(version, source.tasks, trees)
        _add_task_sets(version, sizes, source.track_names)
        events.record(events.Tag.BENCHMARK_LOADED, benchmark, actor, f"Version {version.label}")
    else:
        _update_trees(version, trees)
        if version.criteria_public != source.criteria_public:
            change = f"Criteria made {'public' if source.criteria_public else 'hidden'}"
            events.record(events.Tag.BENCHMARK_EDITED, benchmark, actor, change)
    _settle_visibility(version, source.criteria_public)
    # Wording changes no score, so it may change without a new version.
    version.caveats = list(source.caveats)
    version.funnel = source.funnel.model_dump() if source.funnel else None
    version.subset_of = source.subset_of
    version.save(update_fields=["caveats", "funnel", "subset_of"])
    benchmark.name = source.name[:200] or slug
    benchmark.description = source.description
    benchmark.current_version = version
    benchmark.save(update_fields=["name", "description", "current_version"])
    return version


def _loaded_before(
    benchmark: Benchmark,
    source: folder.Benchmark,
    sizes: Mapping[str, int],
    trees: Mapping[str, str],
    graded: Mapping[str, str],
) -> BenchmarkVersion | None:
    """Showing or hiding the criteria changes no task, so the version and its board stay."""
    either = [replace(source, criteria_public=public) for public in (True, False)]
    same = Q(digest__in=[_digest(each, sizes, graded) for each in either])
    if benchmark.versions.filter(digest_ignores_modes=True).exists():
        older = [digest for each in either for digest in _older_digests(each, sizes, trees)]
        same |= Q(digest__in=older, digest_ignores_modes=True)
    found = benchmark.versions.filter(same)
    return benchmark.current_version if benchmark.current_version in found else found.last()


def _digest(source: folder.Benchmark, sizes: Mapping[str, int], trees: Mapping[str, str]) -> str:
    frozen = [
        {task.id: trees.get(task.id) for task in source.tasks},
        dict(sizes),
        asdict(source.caps),
        source.criteria_public,
        # Only when set, so that a version loaded without the setting keeps its digest.
        *(["require_logs"] if source.require_logs else []),
    ]
    return hashlib.sha256(json.dumps(frozen, sort_keys=True).encode()).hexdigest()


def _older_digests(
    source: folder.Benchmark, sizes: Mapping[str, int], trees: Mapping[str, str]
) -> list[str]:
    """Up to 0.2.0 a tree had no modes, and copies for links. 0.1.0 counted its solution too."""
    whole, graded = {}, {}
    for key, tree in trees.items():
        files = blobs.read_tree(tree)
        links = {path: entry.link for path, entry in blobs.read_entries(tree).items() if entry.link}
        copies = Links(frozenset(files), links).copies(ProblemList(), ProblemList())
        files |= {path: files[original] for path, original in copies}
        whole[key] = blobs.digest_of_tree(files)
        graded[key] = blobs.digest_of_tree({p: d for p, d in files.items() if not is_solution(p)})
    return [_digest(source, sizes, whole), _digest(source, sizes, graded)]


def _update_trees(version: BenchmarkVersion, trees: Mapping[str, str]) -> None:
    """With what the version's digest does not count, such as solutions."""
    for key, stored in version.tasks.values_list("key", "tree"):
        if trees.get(key, stored) != stored:
            version.tasks.filter(key=key).update(tree=trees[key])


def _settle_visibility(version: BenchmarkVersion, public: bool) -> None:
    """A hidden criterion is hidden in every version that has it, or an older one would leak it."""
    version.criteria_public = public
    version.save(update_fields=["criteria_public"])
    if not public:
        texts = Criterion.objects.filter(task__version=version).values("text")
        sharing = version.benchmark.versions.filter(tasks__criteria__text__in=texts)
        sharing.update(criteria_public=False)


def _free_label(benchmark: Benchmark, wanted: str) -> str:
    """The label that the folder asks for; if other contents have it, that label and a count."""
    taken = set(benchmark.versions.values_list("label", flat=True))
    # A version may have been removed, so the count of versions can itself be taken.
    numbers = range(len(taken) + 1, 2 * len(taken) + 2)
    asked = wanted[:50]
    labels = [asked, *(f"{asked}-r{n}" for n in numbers)] if asked else map(str, numbers)
    return next(label for label in labels if label not in taken)


def _add_tasks(
    version: BenchmarkVersion, sources: Sequence[folder.Task], trees: Mapping[str, str]
) -> None:
    tasks = Task.objects.bulk_create(
        Task(
            version=version,
            key=source.id,
            request=source.request,
            track=source.track,
            labels=dict(source.labels),
            tree=trees.get(source.id, ""),
            is_harbor=bool(source.harbor),
            needs_engine=source.needs_engine,
        )
        for source in sources
    )
    Criterion.objects.bulk_create(
        Criterion(task=task, number=number, text=text, has_check=number in source.checked)
        for task, source in zip(tasks, sources, strict=True)
        for number, text in enumerate(source.criteria, start=1)
    )


def _add_task_sets(
    version: BenchmarkVersion, sizes: Mapping[str, int], names: Mapping[str, str]
) -> None:
    version.task_sets.create(key=TaskSet.ALL, name="All tasks", size=sum(sizes.values()))
    for track in sorted(filter(None, sizes)):
        if track == TaskSet.ALL or len(track) > 60:
            message = f'A track cannot be called "{track}". Rename it, in 60 characters or less.'
            raise InvalidInput.because("invalid_track", message, "task.json")
        version.task_sets.create(key=track, name=names.get(track, track)[:200], size=sizes[track])


def find_version(slug: str, label: str = "") -> BenchmarkVersion:
    """The named version of a benchmark, or its current one."""
    benchmark = Benchmark.objects.filter(slug=slug).first()
    if benchmark is None:
        known = ", ".join(Benchmark.objects.values_list("slug", flat=True)) or "none"
        message = f'There is no benchmark "{slug}". This site has: {known}.'
        raise InvalidInput.because("unknown_benchmark", message, "benchmark")
    versions = list(benchmark.versions.all())
    for version in versions:
        if version.label == label or (not label and version.id == benchmark.current_version_id):
            return version
    known = ", ".join(version.label for version in versions)
    message = f'{benchmark} has no version "{label}". It has: {known}.'
    raise InvalidInput.because("unknown_version", message, "version")


def starting_app(task: Task) -> dict[str, str]:
    """The starting app's files, as paths and digests."""
    return {path: entry.digest for path, entry in starting_entries(task).items() if entry.digest}
