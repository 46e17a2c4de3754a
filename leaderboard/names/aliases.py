"""Lead each spelling of a model or harness to its one row.

A prefix that says only who makes or hosts a model, as in openai/gpt-6-astra, is dropped. Any other
stays, since it may tell a fine-tune from its base: two names can be merged later, but two models
under one name cannot be told apart again.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from django.db import transaction
from django.db.models import F, QuerySet

from fullpass_formats.control_characters import is_printable
from fullpass_formats.problems import InvalidInput, Problem
from leaderboard.models import Entry, Harness, HarnessVersion, LanguageModel, Run, RunStatus
from leaderboard.models.agents import NAME_LENGTH, UNKNOWN_VERSION

_MAKERS = """
    01ai ai21 alibaba allenai amazon anthropic arceeai baidu bytedance bytedanceseed cohere deepseek
    deepseekai gemini google ibm ibmgranite meta metallama microsoft minimax minimaxai mistral
    mistralai moonshot moonshotai nvidia openai qwen stepfun tencent thudm xai xiaomi zai zaiorg
    zhipu zhipuai
"""
_HOSTS = """
    azure azureai bedrock cerebras dashscope deepinfra fireworks fireworksai githubcopilot groq
    hostedvllm huggingface litellm litellmproxy lmstudio models nebius novita ollama ollamachat
    opencode openrouter sambanova together togetherai vertex vertexai vllm
"""
_PROVIDERS = frozenset((_MAKERS + _HOSTS).split())
_PREFIX = re.compile(r"([\w.-]+)[/:] ?(?=.)")


def without_provider(name: str) -> str:
    name = " ".join(name.split())
    while (prefix := _PREFIX.match(name)) and _is_provider(prefix[1]):
        rest = name[prefix.end() :]
        # In qwen:7b the word before the colon is the model.
        if not rest[0].isalpha():
            break
        name = rest
    return name


def _is_provider(prefix: str) -> bool:
    return re.sub(r"[_.-]", "", prefix).casefold() in _PROVIDERS


Named = TypeVar("Named", LanguageModel, Harness)
_FIELD_OF_RUN = {LanguageModel: "model", Harness: "harness_version__harness"}


@dataclass(frozen=True)
class Tags:
    """Who a run claims to be by, as its submitter spelled it."""

    model: str
    harness: str
    harness_version: str = UNKNOWN_VERSION


def name_key(name: str) -> str:
    """Drop case, spacing and a provider's prefix. Keep dots: gpt-5.2 is not gpt-52."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    words = re.findall(r"[^\W_]+(?:\.[^\W_]+)*", without_provider(folded).replace("+", " plus "))
    return "-".join(words)


def possible_keys(recorded: str) -> set[str]:
    """For a name in a log or a result file, whose prefix may be that of any gateway."""
    return {name_key(recorded), name_key(recorded.rpartition("/")[2])}


def alias_keys(name: str) -> set[str]:
    """Also with its words run together, as in ClaudeCode. Two numbers stay apart."""
    key = name_key(name)
    return {key, re.sub(r"(?<!\d)-|-(?!\d)", "", key)}


def shortest_key(name: str) -> str:
    """Two spellings that share any key share this one."""
    return min(alias_keys(name), key=len)


def find_named(among: QuerySet[Named], spelling: str) -> Named | None:
    return find_all_named(among, [spelling]).get(spelling)


def find_all_named(among: QuerySet[Named], spellings: Iterable[str]) -> dict[str, Named]:
    """By spelling, for those that lead to one of these rows."""
    spelled = defaultdict(list)
    for spelling in spellings:
        for key in alias_keys(spelling):
            spelled[key].append(spelling)
    rows = among.filter(aliases__key__in=spelled).annotate(alias=F("aliases__key"))
    found: dict[str, Named] = {}
    for row in rows if rows.ordered else rows.order_by("id"):
        for spelling in spelled[row.alias]:
            found.setdefault(spelling, row)
    return found


def find_versions(harnesses: Iterable[Harness]) -> dict[tuple[int, str], HarnessVersion]:
    """By the harness's id and the label."""
    versions = HarnessVersion.objects.filter(harness__in=set(harnesses))
    return {(version.harness_id, version.label): version for version in versions}


def runs_of(named: LanguageModel | Harness) -> QuerySet[Run]:
    return Run.objects.filter(**{_FIELD_OF_RUN[type(named)]: named})


def check_tags(tags: Tags) -> None:
    problems = [
        Problem("invalid_name", f"{complaint} Give the {field.replace('_', ' ')}'s name.", field)
        for field, name in vars(tags).items()
        if (complaint := complaint_about(name))
    ]
    if problems:
        raise InvalidInput(problems)


def check_name(name: str, field: str) -> None:
    if complaint := complaint_about(name):
        raise InvalidInput.because("invalid_name", complaint, field)


def complaint_about(name: str) -> str:
    if not name_key(name):
        return "This has no letter or digit."
    if len(name) > NAME_LENGTH or len(name_key(name)) > 2 * NAME_LENGTH:
        return f"This is longer than {NAME_LENGTH} characters."
    if not is_printable(" ".join(name.split())):
        return "This holds a control character."
    return ""


def resolve(tags: Tags) -> tuple[LanguageModel, HarnessVersion]:
    """The rows that the tags name, created if they are new."""
    return resolve_all([tags])[tags]


@transaction.atomic
def resolve_all(tagged: Iterable[Tags]) -> dict[Tags, tuple[LanguageModel, HarnessVersion]]:
    distinct = list(dict.fromkeys(tagged))
    for tags in distinct:
        check_tags(tags)
    models = _find_or_add(LanguageModel, [tags.model for tags in distinct])
    harnesses = _find_or_add(Harness, [tags.harness for tags in distinct])
    keys = {t: (harnesses[t.harness].id, version_label(t.harness_version)) for t in distinct}
    versions = find_versions(harnesses.values())
    if new := [key for key in dict.fromkeys(keys.values()) if key not in versions]:
        added = [HarnessVersion(harness_id=id, label=label) for id, label in new]
        HarnessVersion.objects.bulk_create(added, ignore_conflicts=True)
        versions = find_versions(harnesses.values())
    return {tags: (models[tags.model], versions[keys[tags]]) for tags in distinct}


def version_label(spelling: str) -> str:
    label = re.sub(r"^[vV](?=\d)", "", " ".join(spelling.split()))
    return UNKNOWN_VERSION if label.casefold() == UNKNOWN_VERSION else label


def _find_or_add(kind: type[Named], names: Sequence[str]) -> dict[str, Named]:
    found = find_all_named(kind.objects.all(), names)
    _respell(kind, {name: found[name] for name in names if name in found})
    if new := [name for name in names if name not in found]:
        _add(kind, new)
        found |= find_all_named(kind.objects.all(), new)
    return found


def _shown(name: str) -> str:
    # The first spelling is shown on everyone's rows, so it may hold no more words than the key.
    return without_provider(unicodedata.normalize("NFKC", name))[:NAME_LENGTH]


def _add(kind: type[Named], names: Sequence[str]) -> None:
    """Another request may be adding the same. Both go in one order, so they cannot deadlock."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(shortest_key(name), name)
    by_slug = {name_key(name): name for name in first.values()}
    added = [kind(slug=slug, name=_shown(by_slug[slug])) for slug in sorted(by_slug)]
    kind.objects.bulk_create(added, ignore_conflicts=True)
    rows = list(kind.objects.filter(slug__in=by_slug))
    targets = {key: row.id for row in rows for key in alias_keys(by_slug[row.slug])}
    alias = rows[0].aliases.model
    aliases = [alias(key=key, target_id=targets[key]) for key in sorted(targets)]
    alias.objects.bulk_create(aliases, ignore_conflicts=True)


def _respell(kind: type[Named], known: Mapping[str, Named]) -> None:
    """Runs that were all rejected or cancelled do not settle how their name is spelled."""
    field = _FIELD_OF_RUN[kind]
    differing = [row.id for name, row in known.items() if row.name != _shown(name)]
    runs = Run.objects.filter(**{f"{field}__in": differing})
    statuses = set(runs.values_list(field, "status").distinct())
    abandoned = (RunStatus.REJECTED, RunStatus.CANCELLED)
    settled = {id for id, status in statuses if status not in abandoned}
    unsettled = {id for id, _ in statuses} - settled
    for name, row in known.items():
        if row.id in unsettled:
            row.name = _shown(name)
            row.save(update_fields=["name"])


def public_models() -> QuerySet[LanguageModel]:
    """Those that are on a board. A private run may name a model not yet announced."""
    shown = Entry.objects.filter(retired_at=None).values("model")
    return LanguageModel.objects.filter(id__in=shown).order_by("slug")


def public_harnesses() -> QuerySet[Harness]:
    shown = Entry.objects.filter(retired_at=None).values("harness_version__harness")
    return Harness.objects.filter(id__in=shown).order_by("slug")


# A cloud's region and maker, as in Bedrock's us.anthropic.claude-...
_CLOUD_PREFIX = re.compile(r"^(?:[a-z]+\.){1,2}(?=[a-z]{3})")
_SUFFIX = re.compile(r"(?:-(?:v\d+-\d+|20\d\d-?\d\d-?\d\d|\d{4}|latest|preview|cli|agent))+$")
_MOST_NAMED = 5


def stem(name: str) -> str:
    """Without a gateway's prefix, a snapshot's date, the order of words, or dots in a version."""
    key = _SUFFIX.sub("", _CLOUD_PREFIX.sub("", name_key(name.rpartition("/")[2] or name)))
    words, numbers = re.findall(r"[^\W\d]+", key), re.findall(r"\d+", key)
    while numbers[1:] and numbers[-1] == "0":
        numbers.pop()
    return " ".join([*sorted(words), *numbers])


def similar_names(tags: Sequence[Tags]) -> list[Problem]:
    """Only names on a board are compared, as a private run may name an unannounced model."""
    return [
        *_hints("model", (each.model for each in tags), public_models()),
        *_hints("harness", (each.harness for each in tags), public_harnesses()),
    ]


def _hints(field: str, spellings: Iterable[str], public: QuerySet[Named]) -> list[Problem]:
    given: dict[str, dict[str, str]] = defaultdict(dict)
    for name in dict.fromkeys(spellings):
        given[stem(name)].setdefault(shortest_key(name), name)
    shown = defaultdict(list)
    for name in public.values_list("name", flat=True):
        shown[stem(name)].append(name)
    close = {key: names for key, names in given.items() if len(names) + len(shown[key]) > 1}
    known = find_all_named(public, (name for names in close.values() for name in names.values()))
    hints = []
    for key, names in close.items():
        if new := [name for name in names.values() if name not in known]:
            alike = [f'"{name}" (on the board)' for name in shown[key]]
            alike += [f'"{name}"' for name in new[1:]]
            message = (
                f'"{new[0]}" nearly equals {", ".join(alike[:_MOST_NAMED])}, and each gets a row '
                f"of its own. If they are one {field}, use one name, or ask a maintainer to merge "
                "them."
            )
            hints.append(Problem("similar_name", message, field))
    return hints
