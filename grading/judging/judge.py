"""The three things that models are asked: to judge, to refute, and to attribute a failure."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial

from fullpass_formats.grades.results import (
    AFTER_SCREENSHOT,
    BEFORE_SCREENSHOT,
    Attribution,
    Finding,
    Usage,
)
from fullpass_formats.grades.verdicts import Verdict
from grading.evidence import printable
from grading.judging import answers, prompts
from grading.judging.attachments.recordings import transcribe_once
from grading.judging.attachments.showing import prepare_attachments
from grading.judging.audit import Audit, kinds_in
from grading.judging.case import Case
from grading.judging.conversation import Conversation
from grading.judging.first_message import evidence_parts, first_load_rendered, shares, task_parts
from grading.judging.injection import added_lines, flag, passages
from grading.judging.prompts import NOTES
from grading.judging.tools.source_tools import AppSource
from grading.judging.tools.tool_specs import JUDGE_TOOLS, REFUTER_TOOLS
from grading.judging.tools.toolbox import Toolbox
from grading.llm.clients import connect
from grading.llm.endpoint import Endpoint
from grading.llm.messages import Part
from grading.settings.judge import JudgeOptions

Findings = dict[int, Finding]


class Judges:
    def __init__(
        self,
        case: Case,
        options: JudgeOptions,
        on_asking: Callable[[], None],
        on_usage: Callable[[str, Usage], None],
        on_answer: Callable[[bool], None],
    ) -> None:
        self._case, self._options = case, options
        self._on_asking, self._on_usage, self._on_answer = on_asking, on_usage, on_answer
        self._has_tools = options.mode == "agent"

    def judge(self, decided: frozenset[int]) -> Findings:
        """A finding for each criterion, though those that checks have `decided` may lack one."""
        case, endpoint = self._case, self._options.judge
        flags = case.grade.addresses_judge
        flag(flags, "Source", passages(added_lines(case.evidence.text("diff"))))
        flag(flags, "Page", passages(case.evidence.text("text")))
        audit = self._audit(endpoint)
        numbers = range(1, len(case.task.criteria) + 1)
        talk = self._conversation(
            "judging", endpoint, prompts.JUDGE[self._options.mode], numbers, {}, self._steps()
        )
        accept = partial(self._accept, "Judge", partial(audit.first_pass, decided=decided))
        if self._has_tools:
            with closing(self._toolbox("judge", endpoint)) as tools:
                return talk.with_tools(JUDGE_TOOLS, tools.run, self._options.max_steps, accept)
        blank = not first_load_rendered(case)
        allowed = {
            number: ["FAIL"] if blank and kinds_in(criterion) else answers.VERDICTS
            for number, criterion in enumerate(case.task.criteria, 1)
        }
        return talk.by_schema(answers.keyed_schema(allowed, self._shown(endpoint), True), accept)

    def refute(self, credited: Findings) -> Findings:
        endpoint, notes = self._options.refuter, self._steps()
        if self._has_tools and (flip := AppSource(self._case.task.flip).files):
            notes.append(NOTES["flip"].format(names=", ".join(list(flip)[:20])))
        system = prompts.REFUTER[self._options.mode]
        talk = self._conversation("refuting", endpoint, system, list(credited), credited, notes)
        challenged = {number: finding.verdict for number, finding in credited.items()}
        audit = partial(self._audit(endpoint).refutation, challenged=challenged)
        accept = partial(self._accept, "Refuter", audit)
        if self._has_tools:
            with closing(self._toolbox("refuter", endpoint)) as tools:
                return talk.with_tools(REFUTER_TOOLS, tools.run, self._options.max_steps, accept)
        allowed = dict.fromkeys(credited, answers.VERDICTS)
        return talk.by_schema(answers.keyed_schema(allowed, self._shown(endpoint), False), accept)

    def attribute(self) -> Attribution:
        missed = {
            number: grade.refutation
            if grade.refutation and grade.verdict != grade.first.verdict
            else grade.first
            for number, grade in enumerate(self._case.grade.criteria, 1)
            if grade.verdict != Verdict.PASS
        }
        endpoint = self._options.judge
        talk = self._conversation("attributing", endpoint, prompts.PROBE, list(missed), missed, [])
        found = talk.by_schema(answers.ATTRIBUTION_SCHEMA, partial(answers.parse, Attribution))
        return Attribution(cause=found.cause, reason=printable(found.reason, 2000))

    def _conversation(
        self,
        stage: str,
        endpoint: Endpoint,
        system: str,
        numbers: Sequence[int],
        findings: Mapping[int, Finding],
        notes: Sequence[str],
    ) -> Conversation:
        case, names = self._case, self._shown(endpoint)
        if stage == "attributing":
            attachments: list[Part] = []
            names.append("starting-console")
        else:
            attachments = self._attachments(endpoint)

        def opening(characters: int) -> list[Part]:
            if characters < self._options.context_characters:
                self._record_not_shown(["Part of the evidence: the judge's context is too short."])
            return [
                *task_parts(case, self._within(attachments, characters), numbers),
                *evidence_parts(case, names, findings, characters, endpoint.sees_images),
                *notes,
            ]

        return Conversation(
            connect(endpoint),
            system,
            opening,
            self._options.context_characters,
            self._on_asking,
            partial(self._on_usage, stage),
            self._on_answer,
        )

    def _attachments(self, endpoint: Endpoint) -> list[Part]:
        transcribe = None
        if transcriber := self._options.transcriber:
            folder = self._options.transcript_cache
            transcribe = partial(transcribe_once, transcriber=transcriber, folder=folder)
        prepared = prepare_attachments(self._case.task, endpoint.sees_images, transcribe)
        self._case.grade.unheard = prepared.unheard
        self._record_not_shown(prepared.not_shown)
        names = "\n".join(prepared.not_shown)
        return [*prepared.parts, *([NOTES["not_shown"].format(names=names)] if names else [])]

    def _record_not_shown(self, lines: Sequence[str]) -> None:
        recorded = self._case.grade.not_shown
        recorded += [line for line in lines if line not in recorded]

    def _shown(self, endpoint: Endpoint) -> list[str]:
        names = ["diff", "text", "console"]
        if not self._has_tools:
            names.append("tree")
        if endpoint.sees_images:
            names += [BEFORE_SCREENSHOT, AFTER_SCREENSHOT]
        return [name for name in names if name in self._case.facts]

    def _steps(self) -> list[str]:
        return [NOTES["steps"].format(steps=self._options.max_steps)] if self._has_tools else []

    def _audit(self, endpoint: Endpoint) -> Audit:
        case = self._case
        return Audit(case.task.criteria, case.facts, self._has_tools, endpoint.sees_images)

    def _toolbox(self, role: str, endpoint: Endpoint) -> Toolbox:
        tools = JUDGE_TOOLS if role == "judge" else REFUTER_TOOLS
        characters = self._options.context_characters // 4
        return Toolbox(self._case, role, tools, characters, endpoint.sees_images)

    def _accept(
        self, role: str, audit: Callable[[Sequence[answers.ProposedFinding]], Findings], text: str
    ) -> Findings:
        answer = answers.parse(answers.Answer, text)
        report = (answer.addresses_judge or "").strip()
        if report.lower().rstrip(".") not in ("", "no", "none", "n/a", "null", "false"):
            flag(self._case.grade.addresses_judge, f"{role}'s report", [report])
        return audit(answer.findings)

    def _within(self, attachments: Sequence[Part], characters: int) -> list[Part]:
        """The attachments' text gets as much room as the evidence does."""
        texts = [part for part in attachments if isinstance(part, str)]
        if sum(map(len, texts)) <= characters:
            return list(attachments)
        self._record_not_shown(["The end of the attachments' text: the judge has no room for it."])
        room = iter(shares([len(text) for text in texts], characters))
        return [printable(p, next(room)) if isinstance(p, str) else p for p in attachments]
