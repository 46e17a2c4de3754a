"""Time a new worker's first task, with and without what another worker has built."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import docker

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from grading.environments.containers.client import connected
from perf.grading.runs import Timing, by_upload, require_alike
from perf.grading.tasks import python_task
from perf.support.report import Result
from tests.services import Podman, Registry

_BASE = re.compile(r"^FROM (?:--\S+ )*(\S+)", re.MULTILINE)


def cold(folder: Path, benchmark: Path | None, run: Path | None) -> list[Result]:
    """The benchmark has one task. Each turn is a new site, with a new database and worker."""
    if not (benchmark and run):
        benchmark, run = python_task(folder)
    [task] = read_benchmark(benchmark).tasks

    def turn(name: str, **variables: str) -> Timing:
        return by_upload(folder / name, benchmark, run, 1, **variables)

    if not task.needs_engine:
        building = turn("first")
        shared = {"cache folder": turn("second", FULLPASS_CACHE=str(folder / "first/cache"))}
    else:
        files = task.folder.rglob("Dockerfile")
        bases = {base for file in files for base in _BASE.findall(file.read_text())}
        with (
            Registry() as registry,
            _engine(registry, bases) as one,
            _engine(registry, bases) as other,
        ):
            building = turn("first", DOCKER_HOST=one)
            shared = {"engine": turn("second", DOCKER_HOST=one)}
            turn("pushing", DOCKER_HOST=one, FULLPASS_IMAGE_REPOSITORY=registry.repository)
            shared["registry"] = turn(
                "pulling", DOCKER_HOST=other, FULLPASS_IMAGE_REPOSITORY=registry.repository
            )
    results = []
    for way, timing in shared.items():
        require_alike(timing, building)
        work, ratio = f"{task.id} through a shared {way}", timing.seconds / building.seconds
        results.append(Result(work, str(timing), str(building), ratio, at_most=0.25))
    return results


@contextmanager
def _engine(registry: Registry, bases: set[str]) -> Iterator[str]:
    """The address of one that has only the base images, which this machine's engine gives it."""
    with Podman(registry, own_images=True) as engine, connected() as ours:
        with docker.APIClient(engine.url, timeout=900) as theirs:
            for base in bases:
                list(theirs.load_image(ours.get_image(base)))
        yield engine.url
