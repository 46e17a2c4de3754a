"""Find the changes between two OpenAPI descriptions that would break a client of the first."""

# For each, the choice that is stricter on a request.
BOUNDS = {"maxLength": min, "maximum": min, "maxItems": min}
BOUNDS |= {"minLength": max, "minimum": max, "minItems": max}


def breaking_changes(old, new):
    found = []
    for path, operations in old["paths"].items():
        for method, operation in operations.items():
            name = f"{method.upper()} {path}"
            if current := new["paths"].get(path, {}).get(method):
                changes = _operation(_inlined(operation, old), _inlined(current, new))
                found += [f"{name}: {change}" for change in changes]
            else:
                found.append(f"{name}: removed")
    return found


def _inlined(node, description):
    """With every reference replaced by what it names, so that a component may be renamed."""
    if isinstance(node, list):
        return [_inlined(item, description) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return _inlined(description["components"]["schemas"][name] | beside, description)
    node = {key: _inlined(value, description) for key, value in node.items()}
    for part in node.pop("allOf", []):
        node = part | node
    # This is how a choice that may be blank or null is described.
    choices = node.get("oneOf", [])
    if choices and all("enum" in choice for choice in choices):
        del node["oneOf"]
        node = choices[0] | node | {"enum": [value for c in choices for value in c["enum"]]}
    return node


def _operation(old, new):
    if any(way not in new.get("security", [{}]) for way in old.get("security", [{}])):
        yield "a way of signing in, or of not signing in, removed"
    yield from _schema(_parameters(old), _parameters(new), "parameters", is_request=True)
    old_body, new_body = old.get("requestBody", {}), new.get("requestBody", {})
    if new_body.get("required") and not old_body.get("required"):
        yield "request newly required"
    yield from _content(old_body, new_body, "request", is_request=True)
    for status, reply in old["responses"].items():
        if status in new["responses"]:
            yield from _content(reply, new["responses"][status], f"reply {status}", False)
        else:
            yield f"reply {status} removed"


def _parameters(operation):
    named = {f"{each['in']}.{each['name']}": each for each in operation.get("parameters", [])}
    return {
        "properties": {name: each["schema"] for name, each in named.items()},
        "required": [name for name, each in named.items() if each.get("required")],
    }


def _content(old, new, where, is_request):
    for media, content in old.get("content", {}).items():
        if current := new.get("content", {}).get(media):
            yield from _schema(content["schema"], current["schema"], where, is_request)
        else:
            yield f"{where} as {media} removed"


def _schema(old, new, where, is_request):
    if any(old.get(key) != new.get(key) for key in ("type", "format", "oneOf", "anyOf")):
        yield f"{where} changed type"
        return
    if "enum" in old and "enum" in new:
        yield from (f"{where} lost {value!r}" for value in old["enum"] if value not in new["enum"])
    yield from _stricter(old, new, where) if is_request else _looser(old, new, where)
    for name, field in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from _schema(field, new["properties"][name], f"{where}.{name}", is_request)
        else:
            yield f"{where}.{name} removed"
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict):
            yield from _schema(old[key], new.get(key) or {}, f"{where}[]", is_request)


def _stricter(old, new, where):
    for name in new.get("required", []):
        if name not in old.get("required", []):
            yield f"{where}.{name} newly required"
    narrowed = [
        old.get("nullable") and not new.get("nullable"),
        "enum" in new and "enum" not in old,
        "pattern" in new and new["pattern"] != old.get("pattern"),
        *(
            key not in old or stricter(old[key], new[key]) != old[key]
            for key, stricter in BOUNDS.items()
            if key in new
        ),
    ]
    if any(narrowed):
        yield f"{where} takes fewer values"


def _looser(old, new, where):
    if new.get("nullable") and not old.get("nullable"):
        yield f"{where} newly nullable"
    for name in old.get("required", []):
        if name in new.get("properties", {}) and name not in new.get("required", []):
            yield f"{where}.{name} newly optional"
