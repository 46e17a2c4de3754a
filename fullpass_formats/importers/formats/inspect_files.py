"""What is read of an Inspect log, as JSON or as the zip that ends in .eval."""

import sys
import zlib
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator

from fullpass_formats.importers.conditions import without_secrets
from fullpass_formats.importers.importer import Candidate
from fullpass_formats.importers.sources import INSPECT_ENTRIES, Source
from fullpass_formats.limits import size_in_words
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import Amount, Count
from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.spelling import field_of
from fullpass_formats.text_files import decode_text, parse_json

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_Options = Annotated[dict[str, Any], BeforeValidator(without_secrets)]


def _limits_in(config: Any) -> dict[str, Any]:
    """The rest of the configuration is about logging and how many samples run at once."""
    items = config.items() if isinstance(config, dict) else ()
    return {
        key: value for key, value in items if key.endswith("_limit") and type(value) is not dict
    }


class _Dataset(Document):
    samples: int | None = None
    sample_ids: list[Name] = []


class _Role(Document):
    model: Name = ""


class _Eval(Document):
    eval_id: Name = ""
    run_id: Name = ""
    created: Name = ""
    model: Name = ""
    solver: Name = ""
    dataset: _Dataset = _Dataset()
    config: Annotated[dict[str, Any], BeforeValidator(_limits_in)] = {}
    model_generate_config: _Options = {}
    task_args: _Options = {}
    solver_args: _Options = {}
    model_roles: dict[str, _Role] = {}


class _Plan(Document):
    config: _Options = {}


class Header(Document):
    status: Name = "started"
    eval: _Eval
    plan: _Plan = _Plan()


class _Score(Document):
    value: Any = None


class _Usage(Document):
    input_tokens: Count = 0
    output_tokens: Count = 0
    total_tokens: Count = 0
    reasoning_tokens: Count = 0
    input_tokens_cache_read: Count | None = None
    input_tokens_cache_write: Count | None = None
    total_cost: Amount | None = None


class Sample(Document):
    id: Name
    epoch: int = 1
    scores: dict[str, _Score] = {}
    # Its text may quote keys or prompts, so only its presence is kept.
    error: Annotated[bool, BeforeValidator(bool)] = False
    model_usage: dict[str, _Usage] = {}
    working_time: Amount | None = None
    total_time: Amount | None = None


def is_log(file: Candidate) -> bool:
    spec = field_of(file.document, "eval")
    is_json = isinstance(spec, dict) and all(field_of(spec, key) for key in ("task", "model"))
    return is_json or bool(file.zip_entries & INSPECT_ENTRIES)


def read_log(file: Candidate) -> tuple[Header, Iterator[Sample]]:
    name = file.source.name
    values = _zipped(file.source) if file.zip_entries else _plain(file.document)
    header = validated(Header, next(values), name)
    return header, (validated(Sample, v, name, f"Sample {n}") for n, v in enumerate(values, 1))


def _plain(document: dict[str, Any]) -> Iterator[Any]:
    yield document
    if isinstance(samples := field_of(document, "samples"), list):
        yield from samples


def _zipped(source: Source) -> Iterator[Any]:
    """The header, and then the samples. Inspect compresses them with Zstandard."""
    limits = source.limits.files
    room = limits.unpacked_bytes

    def member(name: str) -> Any:
        nonlocal room
        # zipfile cannot bound the memory that these two take, and Inspect writes neither.
        if archive.getinfo(name).compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
            raise zipfile.BadZipFile
        with archive.open(name) as file:
            data = file.read(limits.json_bytes + 1)
        if (room := room - len(data)) < 0:
            message = f"The log unpacks to over {size_in_words(limits.unpacked_bytes)}, the limit."
            raise InvalidInput.because("unpacked_too_large", message, source.name)
        place = f"{source.name}, {name}"
        return parse_json(source.within_json_limit(decode_text(data, place, limits)), place)

    try:
        with zipfile.ZipFile(source.path) as archive:
            names = dict.fromkeys(archive.namelist())
            yield member("header.json" if "header.json" in names else "_journal/start.json")
            summaries = member("summaries.json") if "summaries.json" in names else None
            # Early versions leave the usage out of the summaries.
            if isinstance(summaries, list) and all(map(_has_usage, summaries)):
                yield from summaries
            else:
                yield from (member(n) for n in names if n.startswith("samples/") and n[-1] != "/")
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError, OSError) as error:
        message = "The log is damaged. Copy it again, or convert it with `inspect log convert`."
        raise InvalidInput.because("broken_archive", message, source.name) from error


def _has_usage(summary: Any) -> bool:
    return isinstance(summary, dict) and "model_usage" in summary
