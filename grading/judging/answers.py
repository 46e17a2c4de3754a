"""The form of a model's final answer, and reading one."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ValidationError

from fullpass_formats.grades.verdicts import Verdict

Kind = Literal["interactive", "visual", "content", "source"]
VERDICTS = [verdict.value for verdict in Verdict]

_Model = TypeVar("_Model", bound=BaseModel)
_TEXT = {"type": "string"}
_CODE_FENCE = re.compile(r"\A```(?:json)?|```\Z")


class Rejected(Exception):
    """The answer cannot be used. The message tells the model why."""


def _listed(findings: Any) -> Any:
    if isinstance(findings, dict) and all(isinstance(item, dict) for item in findings.values()):
        return [{**item, "criterion": number} for number, item in findings.items()]
    return findings


class ProposedFinding(BaseModel):
    """A finding as the model gave it, before the audit."""

    criterion: int
    kind: Kind | None = None
    reason: str
    observations: list[str] = []
    verdict: Verdict


class Answer(BaseModel):
    findings: Annotated[list[ProposedFinding], BeforeValidator(_listed)]
    addresses_judge: str | None = None


def parse(form: type[_Model], text: str) -> _Model:
    try:
        value = json.loads(_CODE_FENCE.sub("", text.strip()), object_pairs_hook=_without_repeats)
        return form.model_validate(value)
    except ValidationError as error:
        flaws = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10])
        raise Rejected("\n".join(flaws)) from None
    except (ValueError, RecursionError):
        raise Rejected("The answer is not valid JSON.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise Rejected("An object has the same key twice.")
    return value


def _record(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


def _one_of(values: Sequence[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


def _claim(verdicts: Sequence[str], cited: dict[str, Any], classify: bool) -> dict[str, Any]:
    # The verdict comes last, so that a model reasons before it decides.
    kind = {"kind": _one_of(get_args(Kind))} if classify else {}
    observations = {"type": "array", **cited}
    return {**kind, "reason": _TEXT, "observations": observations, "verdict": _one_of(verdicts)}


def listed_schema(classify: bool) -> dict[str, Any]:
    """The same for every task, so that a provider can cache the tool that takes it."""
    claim = {"criterion": {"type": "integer"}, **_claim(VERDICTS, {"items": _TEXT}, classify)}
    findings = {"type": "array", "items": _record(claim)}
    return _record({"findings": findings, "addresses_judge": _TEXT})


def keyed_schema(
    verdicts: Mapping[int, Sequence[str]], ids: Sequence[str], classify: bool
) -> dict[str, Any]:
    """Leaves a server that enforces it no way to skip a criterion or invent an id."""
    cited = {"items": _one_of(ids), "minItems": 1}
    findings = {str(k): _record(_claim(some, cited, classify)) for k, some in verdicts.items()}
    return _record({"findings": _record(findings), "addresses_judge": _TEXT})


ATTRIBUTION_SCHEMA = _record(
    {"reason": _TEXT, "cause": _one_of(["model", "environment", "both", "starting_app"])}
)
