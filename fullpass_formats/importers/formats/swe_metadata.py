"""The model and harness in the metadata.yaml of SWE-bench's leaderboard layout."""

from dataclasses import replace
from typing import Annotated

import yaml
from pydantic import BeforeValidator

from fullpass_formats.importers.conditions import with_conditions
from fullpass_formats.importers.shapes import StatedTags
from fullpass_formats.importers.sources import Source
from fullpass_formats.limits import KIB, Limits
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, Name, validated

FILE_NAMES = ("metadata.yaml", "metadata.yml")
_LIMITS = Limits(json_bytes=64 * KIB)


class _Tags(Document):
    model: Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = []
    agent: Name = ""
    agent_version: Name = ""
    reasoning_effort: Name = ""


class _Metadata(Document):
    tags: Annotated[_Tags, BeforeValidator(lambda value: value or {})] = _Tags()


def read_claim(source: Source) -> StatedTags:
    text = replace(source, limits=replace(source.limits, files=_LIMITS)).text()
    try:
        # A few YAML aliases can expand to gigabytes.
        for event in yaml.parse(text, yaml.BaseLoader):
            if isinstance(event, yaml.AliasEvent):
                message = "YAML aliases (*name) are not read. Write the value out."
                raise InvalidInput.because("invalid_yaml", message, source.name)
        # This loader makes only text, lists and mappings, so version 1.10 stays 1.10.
        value = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"Line {mark.line + 1}" if mark else "The file"
        message = f"{where} is not valid YAML. Fix it, or leave the file out."
        raise InvalidInput.because("invalid_yaml", message, source.name) from None
    tags = validated(_Metadata, value or {}, source.name).tags
    models = tuple(dict.fromkeys(filter(None, map(_unless_null, tags.model))))
    claim = StatedTags(models, _unless_null(tags.agent), _unless_null(tags.agent_version))
    return with_conditions(claim, {"effort": _unless_null(tags.reasoning_effort)})


def _unless_null(name: str) -> str:
    return "" if name.casefold() in ("null", "~") else name
