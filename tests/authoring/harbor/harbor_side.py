"""Run by Harbor's own Python: load exported tasks, and write a job with Harbor's own classes."""

import asyncio
import json
import logging
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harbor.models.agent.context import AgentContext
from harbor.models.task.task import Task
from harbor.models.trajectories import Agent, Metrics, Step, Trajectory
from harbor.models.trial.config import AgentConfig, TaskConfig, TrialConfig
from harbor.models.trial.error_policy import ERROR_POLICIES
from harbor.models.trial.paths import TrialPaths
from harbor.models.trial.result import AgentInfo, ExceptionInfo, ModelInfo, TimingInfo, TrialResult
from harbor.models.verifier.result import VerifierResult
from harbor.trial.artifact_handler import ArtifactHandler
from harbor.trial.errors import EnvironmentStartTimeoutError


class Container:
    """Stands in for a container in which the agent added one file to the starting app."""

    os = "linux"

    def __init__(self, task, reachable):
        self.task, self.reachable = task, reachable

    def is_path_mounted(self, source, target):
        return True

    async def service_is_dir(self, source, **_):
        return source == "/app"

    async def service_download_dir_with_exclusions(self, *, target_dir, **_):
        if not self.reachable:
            raise ConnectionError
        shutil.copytree(self.task.paths.environment_dir / "app", target_dir, dirs_exist_ok=True)
        (target_dir / "added.txt").write_text(self.task.config.metadata["fullpass_task"])


def verify(task, paths):
    script = task.paths.test_path.read_text().replace("/logs/verifier", str(paths.verifier_dir))
    subprocess.run(["sh", "-c", script], check=True)
    return VerifierResult(rewards=json.loads(paths.reward_json_path.read_text()))


def write_trial(task, job, model, fault=None):
    agent = AgentConfig(name="codex", model_name=f"example/{model}")
    config = TrialConfig(task=TaskConfig(path=task.task_dir), trials_dir=job, agent=agent)
    paths, now = TrialPaths(job / config.trial_name), datetime.now(UTC)
    paths.mkdir()
    result = TrialResult(
        task_name=task.name,
        trial_name=config.trial_name,
        trial_uri=paths.trial_dir.as_uri(),
        task_id=config.task.get_task_id(),
        task_checksum=task.checksum,
        config=config,
        agent_info=AgentInfo(name="codex", version="1.10", model_info=ModelInfo(name=model)),
        started_at=now,
    )
    if fault == "start":
        result.exception_info = ExceptionInfo.from_exception(EnvironmentStartTimeoutError())
    else:
        result.agent_execution = TimingInfo(started_at=now, finished_at=now + timedelta(seconds=9))
        result.agent_result = AgentContext(cost_usd=0.25)
        metrics = Metrics(prompt_tokens=100, cached_tokens=60, completion_tokens=5)
        trajectory = Trajectory(
            session_id="example",
            agent=Agent(name="codex", version="1.10"),
            steps=[Step(step_id=1, source="agent", message="Done.", metrics=metrics)],
        )
        (paths.agent_dir / "trajectory.json").write_text(json.dumps(trajectory.to_json_dict()))
        result.verifier_result = verify(task, paths)
    handler = ArtifactHandler(artifacts=task.config.artifacts, logger=logging.getLogger())
    container = Container(task, reachable=fault != "download")
    asyncio.run(
        handler.download_artifacts(
            container, paths.artifacts_dir, source_artifacts_dir="/logs/artifacts"
        )
    )
    paths.config_path.write_text(config.model_dump_json())
    paths.result_path.write_text(result.model_dump_json())


def main(exported, broken, job):
    tasks = [Task(folder) for folder in sorted(exported.iterdir())]
    faults = {0: "start", 1: "download"}
    for number, task in enumerate(tasks):
        write_trial(task, job, "sound")
        write_trial(task, job, "troubled", faults.get(number))
    return {
        "tasks": {
            task.config.metadata["fullpass_task"]: {
                "valid": Task.is_valid_dir(task.task_dir),
                "seconds": task.config.agent.timeout_sec,
                "instruction": task.instruction,
            }
            for task in tasks
        },
        "broken": {folder.name: Task.is_valid_dir(folder) for folder in broken.iterdir()},
        "agents_own": [name for name, policy in ERROR_POLICIES.items() if policy.has_valid_reward],
    }


if __name__ == "__main__":
    print(json.dumps(main(*map(Path, sys.argv[1:]))))
