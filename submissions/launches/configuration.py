"""What the operator offers: providers with their models, and harnesses at pinned versions.

It is read from the file that FULLPASS_LAUNCH_CONFIG names. It holds no key, only the name of the
variable that does, so only workers need the keys.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations
from pathlib import Path
from typing import Annotated, Literal

from django.conf import settings
from pydantic import ConfigDict, Field

from authoring.gateway.provider import LONGEST_REPLY
from authoring.gateway.spending import Price, Tokens, list_cost
from authoring.solve.harnesses import ADAPTERS, ApiFormat
from fullpass_formats.limits import MIB
from fullpass_formats.problems import ProblemList
from fullpass_formats.runs.run_settings import EFFORT_LENGTH
from fullpass_formats.schemas import Document, validated
from fullpass_formats.text_files import read_toml
from grading.variables import address
from leaderboard.names import aliases

APIS = {"chat": ApiFormat.CHAT, "responses": ApiFormat.RESPONSES, "messages": ApiFormat.MESSAGES}
API_NAMES = {"chat": "Chat Completions", "responses": "Responses", "messages": "Messages"}
Api = Literal["chat", "responses", "messages"]
Apis = Annotated[list[Api], Field(min_length=1)]
Rate = Annotated[Decimal, Field(ge=0, le=1_000_000)]
# These go into the names of queues.
_KEY = re.compile(r"[a-z0-9][a-z0-9-]{0,29}")
_VERSION = re.compile(r"[A-Za-z0-9][A-Za-z0-9.+-]{0,29}")
_VARIABLE = re.compile(r"([A-Z][A-Z0-9_]*)?")


class _Table(Document):
    model_config = ConfigDict(extra="forbid")


class _Price(_Table):
    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None


class ModelTable(_Table):
    price: _Price | None = None
    # Where it has fewer than its provider.
    apis: Apis | None = None
    effort: str = Field("", max_length=EFFORT_LENGTH, pattern=r"^[a-z_-]*$")
    context_tokens: int | None = Field(None, ge=1000)
    output_tokens: int | None = Field(None, ge=1)
    images: bool = True


class _Provider(_Table):
    url: Annotated[str, address("https", "http", password=False)]
    key_variable: str = ""
    apis: Apis
    more_fields: tuple[str, ...] = ()
    models: dict[str, ModelTable]


class HarnessTable(_Table):
    version: str
    # Of a harness that Fullpass knows: its program, where that is not the one on PATH.
    program: Path | None = None
    # Of any other.
    command: str = ""
    apis: Apis = ["chat", "responses", "messages"]
    read: list[Path] = []


class _File(_Table):
    providers: dict[str, _Provider] = {}
    harnesses: dict[str, HarnessTable] = {}


@dataclass(frozen=True)
class Provider:
    name: str
    url: str = field(repr=False)
    # Empty for a server that needs no key.
    key_variable: str
    more_fields: tuple[str, ...]


@dataclass(frozen=True)
class Model:
    name: str
    provider: Provider
    apis: list[Api]
    table: ModelTable

    @property
    def price(self) -> Price | None:
        """The operator's, which stands in for the list price."""
        return Price(**dict(self.table.price)) if self.table.price else None

    def cost(self, tokens: Tokens) -> Decimal | None:
        price = self.price
        return price.of(tokens) if price else list_cost(tokens, self.name, self.provider.url)

    @property
    def full_call(self) -> Decimal:
        """The worst case of a request of a megabyte that allows the longest reply."""
        output = max(self.table.output_tokens or 0, LONGEST_REPLY)
        cases = Tokens(fresh_input=MIB, output=output), Tokens(cache_write=MIB, output=output)
        return max(self.cost(case) or Decimal(0) for case in cases)


@dataclass(frozen=True)
class Harness:
    key: str
    table: HarnessTable

    @property
    def name(self) -> str:
        return self.key if self.table.command else ADAPTERS[self.key].name

    @property
    def version(self) -> str:
        return self.table.version

    def apis_for(self, model: str) -> list[Api]:
        """Those that it can call this model through, the one that it prefers first."""
        if self.table.command:
            return self.table.apis
        by_format = {api_format: api for api, api_format in APIS.items()}
        return [by_format[each] for each in ADAPTERS[self.key].wires(model)]  # type: ignore[misc]


@dataclass(frozen=True)
class Configuration:
    models: Mapping[str, Model] = field(default_factory=dict)
    harnesses: Mapping[str, Harness] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.models and self.harnesses)

    @property
    def providers(self) -> list[Provider]:
        return list(dict.fromkeys(model.provider for model in self.models.values()))


def read_configuration() -> Configuration:
    """Empty where the operator has named no file. A refusal names every mistake in it."""
    if not (path := settings.LAUNCH_CONFIG):
        return Configuration()
    name, problems = "FULLPASS_LAUNCH_CONFIG", ProblemList()
    file = validated(_File, read_toml(Path(path), name), name)
    models = []
    for key, table in file.providers.items():
        provider = Provider(key, table.url, table.key_variable, table.more_fields)
        models += [Model(n, provider, t.apis or table.apis, t) for n, t in table.models.items()]
    for mistake in (*_mistakes_in(file), *_mistakes_in_models(models)):
        problems.add("invalid_field", mistake, name)
    problems.refuse_if_any()
    harnesses = {key: Harness(key, table) for key, table in file.harnesses.items()}
    return Configuration({model.name: model for model in models}, harnesses)


def _mistakes_in(file: _File) -> list[str]:
    found = [
        f'The name "{key}" should be up to 30 small letters, digits and hyphens.'
        for key in (*file.providers, *file.harnesses)
        if not _KEY.fullmatch(key)
    ]
    found += [
        f'The key_variable of "{key}" should name a variable, such as OPENAI_API_KEY.'
        for key, provider in file.providers.items()
        if not _VARIABLE.fullmatch(provider.key_variable)
    ]
    for key, harness in file.harnesses.items():
        if not _VERSION.fullmatch(harness.version):
            found.append(f'The version of "{key}" should be an exact one, such as "2.1.358".')
        own = harness.model_fields_set & {"command", "apis", "read"}
        if key in ADAPTERS and own:
            found.append(f'"{key}" is a harness that Fullpass knows, so it takes no {min(own)}.')
        elif key not in ADAPTERS and not harness.command:
            found.append(f'"{key}" needs a command, since it is none of {", ".join(ADAPTERS)}.')
    return found


def _mistakes_in_models(models: list[Model]) -> list[str]:
    found = [
        f'The model "{model.name}" needs a name of up to 100 printable characters.'
        for model in models
        if aliases.complaint_about(model.name)
    ]
    found += [
        f'A board would take "{first.name}" and "{second.name}" for one model. Offer only one.'
        for first, second in combinations(models, 2)
        if aliases.alias_keys(first.name) & aliases.alias_keys(second.name)
    ]
    return found + [
        f'"{model.name}" has no list price, so no budget could hold. Give its price.'
        for model in models
        if model.cost(Tokens()) is None
    ]
