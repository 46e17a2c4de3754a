"""Check a parsed JSON or TOML file against its expected shape, and say what differs in words."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)

from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput

_EXPECTED = {
    "dict_type": "should be an object, in { }",
    "model_type": "should be an object, in { }",
    "list_type": "should be a list, in [ ]",
    "tuple_type": "should be a list, in [ ]",
    "string_type": "should be text, in quotes",
    "string_pattern_mismatch": "should not be blank",
    "too_short": "should have at least one item",
    "missing": "is missing",
    "extra_forbidden": "is not a known key",
}


def _whole_number_as_text(value: Any) -> Any:
    # A float is not accepted, because parsing has already turned version 1.10 into 1.1.
    return str(value) if type(value) is int else value


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=200),
    BeforeValidator(_whole_number_as_text),
]
Prose = Annotated[str, StringConstraints(pattern=r"\S")]


class Document(BaseModel):
    """A shape whose keys may come in any letter case or spacing. Null is the same as absent."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _spell_keys_alike(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        fields = _fields_of(cls)
        spelled = {}
        for key, item in value.items():
            field = fields.get(_bare(key), key)
            if field in spelled:
                raise ValueError(f'has the key "{field}" twice, spelled in two ways')
            if item is not None:
                spelled[field] = item
        return spelled


D = TypeVar("D", bound=Document)


def validated(shape: type[D], value: Any, name: str, place: str = "") -> D:
    """`name` is the file, and `place` says where in it the value is, such as "Line 3"."""
    try:
        return shape.model_validate(value)
    except ValidationError as failure:
        problems = ProblemList()
        for error in failure.errors(include_url=False, include_input=False):
            steps = [f"item {s + 1}" if isinstance(s, int) else f'"{s}"' for s in error["loc"]]
            subject = ", ".join([place, *steps] if place else steps) or "The file"
            defect = _EXPECTED.get(error["type"]) or re.sub(
                r"^(Value error,|Input|String) ", "", error["msg"]
            )
            problems.add("invalid_field", f"{subject} {defect}.", name)
        raise InvalidInput(problems.listed()) from None


def field_of(value: Mapping[str, Any], field: str) -> Any:
    """Look a key up as a Document would, before the value's shape is known."""
    wanted = _bare(field)
    return next((item for key, item in value.items() if _bare(key) == wanted), None)


def closest(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that suggests what a misspelt word meant; or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(word.casefold()[:200], by_folded, n=1)
    return f' Did you mean "{by_folded[matches[0]]}"?' if matches else ""


@cache
def _fields_of(shape: type[Document]) -> dict[str, str]:
    return {_bare(field): field for field in shape.model_fields}


# An import may hold the same few keys a million times.
@lru_cache(maxsize=4096)
def _bare(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).casefold()
