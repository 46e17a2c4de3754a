"""The OpenAPI schema, arranged for people to read."""

import json
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from drf_spectacular.generators import SchemaGenerator

Schema = dict[str, Any]
# drf-spectacular lists an enum's values in its description; the type already shows them.
ENUM_LINE = re.compile(r"^\* `.*$", re.MULTILINE)


@dataclass(frozen=True)
class TypeInWords:
    """A type in words. It ends with the name of an object, if it has one."""

    text: str = ""
    shape: str = ""


@dataclass(frozen=True)
class Field:
    name: str
    kind: TypeInWords
    notes: list[str]
    description: str


@dataclass(frozen=True)
class Route:
    id: str
    method: str
    path: str
    description: str
    needs_token: bool
    parameters: list[Field]
    body: list[Field]
    replies: dict[str, TypeInWords]
    curl_options: list[str]
    curl_path: str


@dataclass(frozen=True)
class Reference:
    groups: dict[str, list[Route]]
    shapes: dict[str, list[Field]]


@cache
def api_reference() -> Reference:
    document = SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
    reader = _Reader(document["components"]["schemas"])
    groups = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            groups[operation["tags"][0]].append(reader.route(method.upper(), path, operation))
    return Reference(dict(groups), dict(sorted(reader.shapes.items())))


class _Reader:
    def __init__(self, components: dict[str, Schema]) -> None:
        self.components = components
        # The objects that some route mentions.
        self.shapes: dict[str, list[Field]] = {}

    def route(self, method: str, path: str, operation: Schema) -> Route:
        parameters = operation.get("parameters", [])
        content = operation.get("requestBody", {}).get("content", {})
        media_type = next(iter(content), "")
        body = self._resolve(content[media_type]["schema"])[1] if content else {}
        needs_token = {} not in operation.get("security", [{}])
        required = [p["name"] for p in parameters if p["in"] == "query" and p.get("required")]
        query = "&".join(f"{name}={name.upper()}" for name in required)
        options = [] if method == "GET" else [f"-X {method}"]
        if needs_token:
            options.append('-H "Authorization: Bearer $FULLPASS_TOKEN"')
        return Route(
            id=operation["operationId"],
            method=method,
            path=path,
            description=operation.get("description", ""),
            needs_token=needs_token,
            parameters=[
                self._field(p["name"], p["schema"] | p, p.get("required", False), f"in {p['in']}")
                for p in parameters
            ],
            body=[
                self._field(name, field, name in body.get("required", []))
                for name, field in body.get("properties", {}).items()
            ],
            replies={
                status: self._kind(next(iter(reply["content"].values()))["schema"])
                if "content" in reply
                else TypeInWords("no body")
                for status, reply in operation["responses"].items()
            },
            curl_options=options + _body_options(media_type, body),
            curl_path=re.sub(r"\{(\w+)\}", lambda name: name[1].upper(), path)
            + (f"?{query}" if query else ""),
        )

    def _resolve(self, schema: Schema) -> tuple[str, Schema]:
        target = schema.get("allOf", [schema])[0]
        name = target.get("$ref", "").rpartition("/")[2]
        return name, self.components.get(name, target)

    def _kind(self, schema: Schema) -> TypeInWords:
        name, schema = self._resolve(schema)
        if "enum" in schema:
            return TypeInWords(" | ".join(json.dumps(value) for value in schema["enum"]))
        if "oneOf" in schema:
            options = map(self._kind, schema["oneOf"])
            return TypeInWords(" | ".join(option.text + option.shape for option in options))
        if name and "properties" in schema:
            if name not in self.shapes:
                self.shapes[name] = []  # An object may contain itself.
                self.shapes[name] = [self._field(*item) for item in schema["properties"].items()]
            return TypeInWords(shape=name)
        if schema.get("type") == "array":
            item = self._kind(schema.get("items", {}))
            pair = schema.get("minItems") == schema.get("maxItems") == 2
            return TypeInWords(f"{'pair' if pair else 'list'} of {item.text}", item.shape)
        if schema.get("type") == "string":
            return TypeInWords(schema.get("format", "string").replace("binary", "file"))
        return TypeInWords(schema.get("type", "any"))

    def _field(self, name: str, schema: Schema, required: bool = False, place: str = "") -> Field:
        notes = ["or null" if schema.get("nullable") else "", place, "required" if required else ""]
        description = ENUM_LINE.sub("", schema.get("description", "")).strip()
        return Field(name, self._kind(schema), [note for note in notes if note], description)


def _body_options(media_type: str, body: Schema) -> list[str]:
    """The required fields, each with its name in capitals for a value."""
    required = body.get("required", [])
    if not media_type:
        return []
    if media_type == "application/json":
        example = json.dumps({name: name.upper() for name in required})
        return [f"-H 'Content-Type: {media_type}'", f"-d {shlex.quote(example)}"]
    if "properties" not in body:
        return [f"-H 'Content-Type: {media_type}'", "--data-binary @FILE"]
    flag = "-F" if media_type == "multipart/form-data" else "-d"
    files = {name for name, field in body["properties"].items() if field.get("format") == "binary"}
    return [f"{flag} {name}={'@FILE' if name in files else name.upper()}" for name in required]
