"""Run an agent on one task, and follow up until it is finished. `solve` and launches both do.

All that is known of the task's turns is in one folder, so that any machine can carry on from it.
"""

import shutil
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path

from pydantic import BaseModel

from authoring.solve.agent import Agent, connected
from authoring.solve.attempt import CONVERSATION, LOG, TEXT_LOG, WORK, Attempt, attempt
from authoring.solve.in_container import container_workspace
from authoring.solve.in_sandbox import sandbox_workspace
from authoring.solve.workspace import Earlier, NoAttempt, Workspace, layer_of
from fullpass_formats.benchmarks.harbor_config import HarborConfig
from fullpass_formats.benchmarks.tasks import Caps, Task
from fullpass_formats.control_characters import one_line
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.logs.run_effort import RunEffort, read_effort
from fullpass_formats.runs.effort import Effort, over_cap
from fullpass_formats.runs.run_folder import Manifest, RunFolder, laid_out, shapes_of
from fullpass_formats.runs.submitted_apps import SubmittedApp, delta_app, whole_app
from fullpass_formats.runs.turns import Feedback, Turn
from grading.faults import EngineUnavailable, EnvironmentFailed, NeedsRunningProcess
from grading.sandbox.scratch import private_folder, remove_tree

# In a turn's folder. A turn has ended once it has the first, and is graded once it has the second.
_ATTEMPT, _GRADE, _EVIDENCE, _IN_PLACE = "attempt.json", "grade.json", "evidence", "in-place.json"
_MOST_NAMED, _LONGEST_NAME = 50, 1000

# From a submission, a folder for the evidence, and any record of verifying it in place.
Grader = Callable[[Path, Path, Path | None], TaskGrade]


@dataclass(frozen=True)
class Terms:
    follow_ups: int = 0
    feedback: Feedback = Feedback.COUNT
    # Whether the grades are the run's scores. Then the last turn is graded too, and a task that
    # needs a process left running is graded in place. Otherwise they only decide the follow-ups.
    scoring: bool = False


@dataclass(frozen=True, kw_only=True)
class KeptTurn(Turn):
    folder: Path
    attempt: Attempt
    # As it was read, since a later turn's log may go on from its totals.
    spent: RunEffort


def take_turns(
    agent: Agent,
    task: Task,
    caps: Caps,
    folder: Path,
    terms: Terms,
    *,
    grade: Grader,
    should_stop: Callable[[], bool],
    on_turn: Callable[[KeptTurn], object] = str,
) -> list[KeptTurn]:
    """Every turn of the task, with those that `folder` had. Each has `caps` to itself.

    `on_turn` is called when a turn has ended, and again when it has been graded. After either,
    a copy of `folder` is enough to carry on from. Raises NoAttempt, a PlatformFault or Stopped,
    and then no message has come of the failure and the turns before it are kept.

    The last turn has no grade if none was needed, or if the task needs a process left running and
    cannot be graded in place. A task with steps is one turn: its later requests are its steps.
    """
    follow_ups = 0 if task.harbor and task.harbor.steps else terms.follow_ups
    if terms.feedback == Feedback.SCRIPTED:
        follow_ups = min(follow_ups, len(task.follow_ups))
    with _Turns(agent, task, caps, folder, on_turn) as turns:
        message = ""
        while True:
            if turns.taken:
                is_last = len(turns.taken) > follow_ups
                if is_last:
                    turns.disconnect()
                if terms.scoring or not is_last:
                    turns.grade_last(grade, may_be_in_place=terms.scoring)
            if turns.taken:
                last = turns.taken[-1]
                is_over = last.number > follow_ups or last.in_place
                if is_over or not last.grade or last.grade.tally.full_pass:
                    return turns.taken
                message = follow_up(task, last.grade, terms.feedback, last.number)
            turns.take(message, should_stop, may_go_on=len(turns.taken) < follow_ups)


def can_be_graded_in_place(config: HarborConfig | None) -> bool:
    """Not with several steps, since one step's hidden tests would be in reach of the next."""
    return not (config and config.steps[1:])


def can_never_be_graded(task: Task, grade: Grader) -> bool:
    """Whether it needs a process left running and cannot be graded in place. Ask before paying.

    Only its reference solution can show that. Raises a PlatformFault if that cannot be tried.
    """
    if can_be_graded_in_place(task.harbor) or not task.has_solution:
        return False
    try:
        with private_folder() as evidence:
            grade(task.solution_folder, Path(evidence), None)
    except NeedsRunningProcess:
        return True
    return False


def ended_turns(task: Task, folder: Path) -> list[KeptTurn]:
    """Those that a folder of `take_turns` holds."""
    folders, taken = (folder / str(number) for number in count(1)), list[KeptTurn]()
    for ended in takewhile(lambda each: (each / _ATTEMPT).is_file(), folders):
        taken.append(_read(task, ended, taken))
    return taken


def has_turns(folders: Iterable[Path]) -> bool:
    """Whether a turn has ended in any of these folders of `take_turns`."""
    return any((folder / "1" / _ATTEMPT).is_file() for folder in folders)


def follow_up(task: Task, grade: TaskGrade, feedback: Feedback, turn: int) -> str:
    """The message after an unfinished turn. Of hidden criteria, it gives nothing but a count."""
    if feedback == Feedback.SCRIPTED:
        return task.follow_ups[turn - 1]
    if grade.outcome == Outcome.OVER_CAP:
        return "Your last turn went past its limit, so its work was not checked. Finish the task."
    named = zip(grade.texts(task.criteria), grade.verdicts, strict=True)
    unmet = [text for text, verdict in named if verdict != Verdict.PASS]
    verb = "is" if len(unmet) == 1 else "are"
    lines = [f"The task is not finished: {len(unmet)} of its criteria {verb} not met."]
    if feedback == Feedback.FAILURES:
        lines += [one_line(grade.message)] if grade.message else []
        lines += (f"- {one_line(text)[:_LONGEST_NAME]}" for text in unmet[:_MOST_NAMED])
        lines += [f"- And {len(unmet) - _MOST_NAMED} more."] if len(unmet) > _MOST_NAMED else []
    return "\n".join([*lines, "Finish it, and keep what already works."])


class _Turns(ExitStack):
    """The workspace is started when a turn first needs it, and lasts until the task ends."""

    def __init__(
        self,
        agent: Agent,
        task: Task,
        caps: Caps,
        folder: Path,
        on_turn: Callable[[KeptTurn], object],
    ) -> None:
        super().__init__()
        self._agent, self._task, self._caps, self._folder = agent, task, caps, folder
        self._on_turn = on_turn
        self._connection = self.enter_context(ExitStack())
        self._space: Workspace | None = None
        self.taken = ended_turns(task, folder)

    def disconnect(self) -> None:
        """What the agent left running can no longer call its model."""
        self._connection.close()

    def take(self, message: str, should_stop: Callable[[], bool], may_go_on: bool) -> None:
        before = self.taken[-1] if self.taken else None
        remove_tree(folder := self._folder / str(len(self.taken) + 1))
        folder.mkdir(parents=True)
        with _faults_as_no_attempt():
            space = self._space = self._space or self._start(before)
            space.turn = len(self.taken) + 1
            done = attempt(
                self._agent,
                space,
                self._caps,
                folder,
                should_stop,
                message,
                before.attempt if before else None,
            )
            if may_go_on:
                with tarfile.open(folder / CONVERSATION, "w") as archive:
                    space.save_conversation(archive)
        if before and before.attempt.digest == done.digest:
            # The same bytes as before, so that whoever grades the run sees that nothing changed.
            remove_tree(folder / WORK)
            shutil.copytree(before.folder / WORK, folder / WORK)
        _write(folder / _ATTEMPT, done)
        if before:
            (before.folder / CONVERSATION).unlink(missing_ok=True)
        self.taken.append(_read(self._task, folder, self.taken))
        self._on_turn(self.taken[-1])

    def _start(self, before: KeptTurn | None) -> Workspace:
        earlier = None
        if before:
            work = _as_kept(self._task, before.folder, before.attempt)
            earlier = Earlier(work, before.folder / CONVERSATION, before.attempt.places)
        self._agent = self._connection.enter_context(connected(self._agent))
        start = container_workspace if self._task.needs_engine else sandbox_workspace
        return self.enter_context(start(self._agent, self._task, earlier))

    def grade_last(self, grade: Grader, may_be_in_place: bool) -> None:
        if (turn := self.taken[-1]).grade:
            return
        try:
            found = self._grade(turn, grade)
        except NeedsRunningProcess:
            if not (may_be_in_place and can_be_graded_in_place(self._task.harbor)):
                return
            if self._space is None:
                # Its processes went with the worker that ran it, so the turn has to be taken again.
                remove_tree(self.taken.pop().folder)
                return
            self.disconnect()
            self._space.verify_in_place(turn.folder / _IN_PLACE)
            self._on_turn(turn := replace(turn, in_place=True))
            found = self._grade(turn, grade)
        _write(turn.folder / _GRADE, found)
        self.taken[-1] = _read(self._task, turn.folder, self.taken[:-1])
        self._on_turn(self.taken[-1])

    def _grade(self, turn: KeptTurn, grade: Grader) -> TaskGrade:
        task, evidence = self._task, turn.folder / _EVIDENCE
        if excess := over_cap(turn.effort, self._caps):
            return TaskGrade.zero(task.id, len(task.criteria), Outcome.OVER_CAP, excess)
        for same in (each for each in self.taken if each.attempt.digest == turn.attempt.digest):
            if same.grade and same.grade.outcome != Outcome.OVER_CAP:
                if same.evidence:
                    shutil.copytree(same.evidence, evidence, dirs_exist_ok=True)
                return same.grade
        evidence.mkdir(exist_ok=True)
        with laid_out(task, turn.app) as app:
            return grade(app, evidence, turn.folder / _IN_PLACE if turn.in_place else None)


@contextmanager
def _faults_as_no_attempt() -> Iterator[None]:
    try:
        yield
    except (EngineUnavailable, EnvironmentFailed) as fault:
        raise NoAttempt(f"{fault} {fault.detail[-600:]}".strip()) from fault


def _write(file: Path, record: BaseModel) -> None:
    (draft := file.with_suffix(".draft")).write_text(record.model_dump_json(), encoding="utf-8")
    draft.replace(file)


def _as_kept(task: Task, folder: Path, done: Attempt) -> SubmittedApp:
    if task.needs_engine:
        return SubmittedApp({}, layer=layer_of(folder / WORK, task.id))
    # A copy of the folder may have lost it, if it was empty.
    (kept := folder / WORK / task.id).mkdir(parents=True, exist_ok=True)
    return SubmittedApp(read_tree(kept), done.deleted is not None, frozenset(done.deleted or ()))


def _read(task: Task, folder: Path, earlier: Sequence[KeptTurn]) -> KeptTurn:
    """Its app and its effort are those that a reader of the run would find."""
    done = Attempt.model_validate_json((folder / _ATTEMPT).read_bytes())
    if (app := _as_kept(task, folder, done)).delta:
        app = delta_app(app.files, app.deleted)
    elif not app.layer:
        app = whole_app(app.files, shapes_of([task])(task.id)) or app
    log = next(filter(Path.exists, (folder / LOG, folder / TEXT_LOG)), None)
    logs = {task.id: log} if log else {}
    declared = {task.id: Effort(source="declared", seconds=done.seconds, **done.spent)}
    manifest = Manifest(stopped=[task.id] if done.stopped else [])
    as_run = RunFolder(manifest, {task.id: app}, [], logs, [], declared)
    spent = read_effort(as_run, earlier=[turn.spent for turn in earlier])
    grade, evidence = folder / _GRADE, folder / _EVIDENCE
    return KeptTurn(
        number=int(folder.name),
        app=app,
        log=log,
        effort=spent.efforts.get(task.id),
        grade=TaskGrade.model_validate_json(grade.read_bytes()) if grade.exists() else None,
        evidence=evidence if evidence.exists() else None,
        in_place=(folder / _IN_PLACE).exists(),
        folder=folder,
        attempt=done,
        spent=spent,
    )
