"""Check a parsed JSON or TOML file against a class that gives its expected shape."""

import re
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)

from fullpass_formats.problems import InvalidInput, ProblemList
from fullpass_formats.spelling import key_speller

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


def _in_words(failure: ValidationError, name: str, place: str) -> InvalidInput:
    problems = ProblemList()
    for error in failure.errors(include_url=False, include_input=False):
        steps = [f"item {s + 1}" if isinstance(s, int) else f'"{s}"' for s in error["loc"]]
        subject = ", ".join([place, *steps] if place else steps) or "The file"
        defect = _EXPECTED.get(error["type"]) or re.sub(
            r"^(Value error,|Input|String) ", "", error["msg"]
        )
        problems.add("invalid_field", f"{subject} {defect}.", name)
    return InvalidInput(problems.listed())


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
        return _speller_of(cls)(value)


D = TypeVar("D", bound=Document)


def validated(shape: type[D], value: Any, name: str, place: str = "") -> D:
    """`name` is the file, and `place` says where in it the value is, such as "Line 3"."""
    try:
        return shape.model_validate(value)
    except ValidationError as failure:
        raise _in_words(failure, name, place) from None


@cache
def _speller_of(shape: type[Document]) -> Callable[[Any], Any]:
    return key_speller(shape.model_fields)
