"""Time an upload of real container tasks against Harbor's run of them."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.runs.harbor_jobs import runs_in
from grading.environments.containers.client import connected
from grading.environments.containers.harbor import agents_blueprint
from grading.environments.containers.images import Images
from grading.settings.containers import ContainerOptions
from perf.containers import AT_ONCE, run_harbor, seconds_between
from perf.grading.runs import by_upload
from perf.support.report import Result

SEED = 1


def harbor(folder: Path, program: Path, tasks: Path, job: Path, count: int) -> list[Result]:
    """`job` is one of Harbor's `oracle` on `tasks`, with layers. `count` of them are drawn."""
    ids = [task.id for task in read_benchmark(tasks).tasks]
    with runs_in(job, ids, lambda problem: print(problem.message, file=sys.stderr)) as [whole]:
        layers = {file.name.partition(".layer.")[0]: file for file in whole.glob("*.layer.*")}
        drawn = random.Random(SEED).sample(sorted(layers), min(count, len(layers)))
        (run := folder / "run").mkdir()
        for task in drawn:
            shutil.copytree(tasks / task, folder / "tasks" / task, symlinks=True)
            shutil.copy(layers[task], run)
    print(f"Drawn from {len(layers)}: {', '.join(sorted(drawn))}", file=sys.stderr)
    _build_images(sample := folder / "tasks")
    ours = by_upload(folder / "site", sample, run, AT_ONCE)
    seconds, trials = run_harbor(program, sample, folder / "jobs")
    print(f"Harbor: {len(trials)} tasks in {seconds:.1f} s", file=sys.stderr)

    passed = {task for task, verdicts in ours.verdicts.items() if set(verdicts) == {"PASS"}}
    rewarded = {
        Path(trial["config"]["task"]["path"]).name
        for trial in trials
        if trial["verifier_result"] == {"rewards": {"reward": 1}}
    }
    if not passed:
        raise SystemExit("No reference passed, so the tests cannot have run.")
    # A task that times its solution can fail under Harbor, and the times still count then.
    misses = [f"verdict of {task}" for task in sorted(passed ^ rewarded)]
    agents = [trial["agent_execution"] for trial in trials]
    seconds -= sum(seconds_between(a["started_at"], a["finished_at"]) for a in agents) / AT_ONCE
    tails = sum(seconds_between(t["verifier"]["finished_at"], t["finished_at"]) for t in trials)
    return [
        Result(
            work, str(ours), f"{theirs:.1f} s", ours.seconds / theirs, at_most=most, misses=misses
        )
        for work, theirs, most in (
            ("Upload to ranked, against Harbor less its agents", seconds, 0.5),
            ("The same, less its time after each verifier too", seconds - tails / AT_ONCE, None),
        )
    ]


def _build_images(tasks: Path) -> None:
    """Harbor builds for each trial, so its images are warm when Podman's cache has every step."""
    with connected() as api:
        images = Images(api, ContainerOptions())
        for task in read_benchmark(tasks).tasks:
            assert task.harbor, "Harbor runs only its own tasks."
            blueprint = agents_blueprint(task.folder, task.harbor)
            for source in map(blueprint.source_of, blueprint.services.values()):
                images.get(source)
                if not source.name:
                    recipe = f"--file={source.context / source.dockerfile}"
                    build = ["podman", "build", "--quiet", recipe, str(source.context)]
                    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
