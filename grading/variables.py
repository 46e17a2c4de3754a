"""Read environment variables into typed settings, with one set of rules for all of them.

A blank variable counts as unset. A refusal names every bad variable and says what it takes. It
never quotes a value, because a key or a password may have been put in the wrong variable.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import PydanticCustomError
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from fullpass_formats.problems import InvalidInput, Problem


class Variables(BaseSettings):
    """The field `page_seconds` is read from FULLPASS_PAGE_SECONDS, unless it has an alias."""

    model_config = SettingsConfigDict(
        env_prefix="FULLPASS_", enable_decoding=False, frozen=True, validate_default=False
    )

    @classmethod
    def read(cls, environ: Mapping[str, str] = os.environ) -> Self:
        source = EnvSettingsSource(cls)
        source.env_vars = {
            name.lower(): value.strip()
            for name, value in environ.items()
            if name.isupper() and value.strip()
        }
        try:
            return cls(**source())
        except ValidationError as failure:
            raise InvalidInput(
                Problem("bad_setting", error["msg"], cls._variable(str(error["loc"][0])))
                for error in failure.errors()
            ) from None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        *others: Any,
        **named_others: Any,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # `read` passes in the environment that it was given, which may not be this process's.
        return (init_settings,)

    @classmethod
    def _variable(cls, field_or_alias: str) -> str:
        prefix = cls.model_config["env_prefix"] if field_or_alias in cls.model_fields else ""
        return f"{prefix}{field_or_alias}".upper()


def expecting(description: str) -> WrapValidator:
    """Put last in `Annotated`, it words any refusal of the value as "Give <description>."."""

    def validate(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValidationError:
            raise PydanticCustomError("bad_setting", "Give {it}.", {"it": description}) from None

    return WrapValidator(validate)


@dataclass(frozen=True)
class AtLeast:
    """For `Annotated[int, AtLeast(1)]`."""

    least: int

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        wording = expecting(f"a whole number of {self.least} or more")
        return handler.generate_schema(Annotated[source, Field(ge=self.least), wording])


def address(*schemes: str, password: bool = True) -> AfterValidator:
    """Accepts a URL with a host, and keeps it as it was typed."""

    def validate(text: str) -> str:
        url = urlsplit(text)
        if url.scheme not in schemes or not url.hostname or url.port == 0:
            raise ValueError
        if "@" in url.netloc and not password:
            raise ValueError
        return text

    return AfterValidator(validate)


Flag = Annotated[bool, expecting("1 or 0 (true or false, yes or no, and on or off work too)")]
Seconds = Annotated[
    float, Field(gt=0, le=86_400), expecting("a number of seconds above 0 and up to 86400")
]
Words = Annotated[tuple[str, ...], BeforeValidator(lambda text: text.replace(",", " ").split())]
WebAddress = Annotated[
    str,
    address("https", "http", password=False),
    expecting("an http or https address with no user name or password in it"),
]


class FolderVariables(Variables):
    data: Path | None = None
    cache: Path | None = None
    data_home: Path = Field(Path("~/.local/share"), validation_alias="XDG_DATA_HOME")
    cache_home: Path = Field(Path("~/.cache"), validation_alias="XDG_CACHE_HOME")


def data_folder(environ: Mapping[str, str] = os.environ) -> Path:
    folders = FolderVariables.read(environ)
    return (folders.data or folders.data_home / "fullpass").expanduser().resolve()


def cache_folder(environ: Mapping[str, str] = os.environ) -> Path:
    folders = FolderVariables.read(environ)
    usual = folders.data / "cache" if folders.data else folders.cache_home / "fullpass"
    return (folders.cache or usual).expanduser().absolute()
