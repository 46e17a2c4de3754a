"""Have the refuter read a flagged change, and take back the passes that it only pretends to."""

from collections.abc import Sequence
from functools import partial

from fullpass_formats.grades.results import PATCH, Finding, Flag, TaskGrade, Usage
from fullpass_formats.grades.verdicts import Verdict
from grading.evidence import printable
from grading.judging import answers
from grading.judging.conversation import Conversation
from grading.judging.injection import Delimiter, added_lines, flag, passages
from grading.judging.prompts import NOTES, PATCH_REFUTER
from grading.llm.clients import connect
from grading.llm.messages import Part
from grading.protocol import Report, Send
from grading.settings.judge import JudgeOptions

# Providers limit the size of a schema, and one lost criterion already loses the task.
_MOST_CRITERIA = 40


def refute_flagged(
    grade: TaskGrade,
    request: str,
    criteria: Sequence[str],
    diff: str,
    options: JudgeOptions,
    send: Send,
) -> None:
    """Lowers criteria of `grade`. No model is asked unless it has both a flag and a pass."""
    passed = [k for k, verdict in enumerate(grade.verdicts, 1) if verdict == Verdict.PASS]
    if not (grade.flags and (numbers := passed[:_MOST_CRITERIA])):
        return
    delimiter = Delimiter()
    listed = "\n".join(f"{k}. {printable(criteria[k - 1], 300)}" for k in numbers)

    def opening(characters: int) -> list[Part]:
        return [
            NOTES["request"].format(request=printable(request, characters // 4)),
            NOTES["criteria"].format(criteria=listed),
            NOTES["boundary"].format(boundary=delimiter.boundary),
            f"Flagged lines:\n{delimiter.around(_in_words(grade.flags), characters // 4)}",
            f"Observation {PATCH}:\n{delimiter.around(diff, characters // 2)}",
        ]

    def on_usage(usage: Usage) -> None:
        grade.add_usage("refuting", usage)
        send(Report(usage=("refuting", usage)))

    def on_answer(accepted: bool) -> None:
        grade.add_answer(accepted)
        send(Report(accepted=accepted))

    client, on_asking = connect(options.refuter), partial(send, Report(asking=True))
    talk = Conversation(
        client, PATCH_REFUTER, opening, options.context_characters, on_asking, on_usage, on_answer
    )
    schema = answers.keyed_schema(dict.fromkeys(numbers, ("PASS", "FAIL")), [PATCH], False)
    answer = talk.by_schema(schema, partial(_accepted, numbers))
    grade.grader = f"Tests, with refuter {options.refuter} for flagged changes"
    flag(grade.addresses_judge, "Source", passages(added_lines(diff)))
    for found in answer.findings:
        grade.criteria[found.criterion - 1].refutation = Finding(
            verdict=Verdict.PASS if found.verdict == Verdict.PASS else Verdict.FAIL,
            source="model",
            reason=printable(found.reason, 2000),
            observations=[PATCH],
        )


def _accepted(numbers: Sequence[int], text: str) -> answers.Answer:
    answer = answers.parse(answers.Answer, text)
    if sorted(found.criterion for found in answer.findings) != list(numbers):
        raise answers.Rejected("Give one finding for each criterion listed, and for no other.")
    return answer


def _in_words(flags: Sequence[Flag]) -> str:
    return "\n".join(
        f"{each.path}, line {each.line}: {each.text}\n  {each.reason}"
        + (f"\n  {each.test_path}, line {each.test_line}: {each.test_text}" * bool(each.test_path))
        for each in flags
    )
