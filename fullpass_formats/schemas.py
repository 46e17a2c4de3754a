"""Check a parsed JSON or TOML file against a class that gives its expected shape."""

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

from fullpass_formats.core_shapes import LONGEST_NAME, NOT_BLANK, in_words, whole_number_as_text
from fullpass_formats.spelling import key_speller

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=LONGEST_NAME),
    BeforeValidator(whole_number_as_text),
]
Prose = Annotated[str, StringConstraints(pattern=NOT_BLANK)]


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
        raise in_words(failure, name, place) from None


@cache
def _speller_of(shape: type[Document]) -> Callable[[Any], Any]:
    return key_speller(shape.model_fields)
