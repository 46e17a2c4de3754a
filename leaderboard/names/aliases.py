"""Lead each spelling of a model or harness to its one row.

A prefix that says only who makes or hosts a model, as in openai/gpt-6-astra, is dropped. Any other
stays, since it may tell a fine-tune from its base: two names can be merged later, but two models
under one name cannot be told apart again.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from django.db import transaction
from django.db.models import QuerySet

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


def find_named(among: QuerySet[Named], spelling: str) -> Named | None:
    return among.filter(aliases__key__in=alias_keys(spelling)).first()


def runs_of(named: LanguageModel | Harness) -> QuerySet[Run]:
    if isinstance(named, LanguageModel):
        return named.runs.all()
    return Run.objects.filter(harness_version__harness=named)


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


@transaction.atomic
def resolve(tags: Tags) -> tuple[LanguageModel, HarnessVersion]:
    """The rows that the tags name, created if they are new."""
    check_tags(tags)
    model = _find_or_add(LanguageModel, tags.model)
    harness = _find_or_add(Harness, tags.harness)
    label = version_label(tags.harness_version)
    return model, HarnessVersion.objects.get_or_create(harness=harness, label=label)[0]


def version_label(spelling: str) -> str:
    label = re.sub(r"^[vV](?=\d)", "", " ".join(spelling.split()))
    return UNKNOWN_VERSION if label.casefold() == UNKNOWN_VERSION else label


def _find_or_add(kind: type[Named], name: str) -> Named:
    # The first spelling is shown on everyone's rows, so it may hold no more words than the key.
    shown = without_provider(unicodedata.normalize("NFKC", name))[:NAME_LENGTH]
    if known := find_named(kind.objects.all(), name):
        if known.name != shown and _only_abandoned_runs(known):
            known.name = shown
            known.save(update_fields=["name"])
        return known
    added, _ = kind.objects.get_or_create(slug=name_key(name), defaults={"name": shown})
    for key in sorted(alias_keys(name)):
        added.aliases.model.objects.get_or_create(key=key, defaults={"target_id": added.id})
    return added


def _only_abandoned_runs(named: LanguageModel | Harness) -> bool:
    runs, abandoned = runs_of(named), [RunStatus.REJECTED, RunStatus.CANCELLED]
    return not runs.exclude(status__in=abandoned).exists() and runs.exists()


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
        given[stem(name)].setdefault(min(alias_keys(name), key=len), name)
    shown = defaultdict(list)
    for name in public.values_list("name", flat=True):
        shown[stem(name)].append(name)
    hints = []
    for key, names in given.items():
        if len(names) + len(shown[key]) < 2:
            continue
        if new := [name for name in names.values() if not find_named(public, name)]:
            alike = [f'"{name}" (on the board)' for name in shown[key]]
            alike += [f'"{name}"' for name in new[1:]]
            message = (
                f'"{new[0]}" nearly equals {", ".join(alike[:_MOST_NAMED])}, and each gets a row '
                f"of its own. If they are one {field}, use one name, or ask a maintainer to merge "
                "them."
            )
            hints.append(Problem("similar_name", message, field))
    return hints
