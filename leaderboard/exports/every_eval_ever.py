"""A board in the format of Every Eval Ever, with one record for each row."""

import io
import json
import re
import zipfile
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from django.utils import timezone

from leaderboard.exports import wording
from leaderboard.exports.tables import Export, json_list
from leaderboard.formatting import NOT_REPORTED
from leaderboard.models import LanguageModel, Provenance
from leaderboard.names.aliases import name_key
from leaderboard.results.spending import MEASURES

# Every Eval Ever refuses "unknown" as a developer.
NOT_STATED = "not-stated"
# By the word that a family's names start with.
_FAMILIES = {
    **dict.fromkeys(("claude", "opus", "sonnet", "haiku"), "anthropic"),
    **dict.fromkeys(("gemini", "gemma"), "google"),
    **dict.fromkeys(("mistral", "codestral", "devstral"), "mistralai"),
    "deepseek": "deepseek",
    "glm": "zai",
    "gpt": "openai",
    "grok": "xai",
    "kimi": "moonshotai",
    "llama": "meta",
    "minimax": "minimax",
    "nemotron": "nvidia",
    "qwen": "qwen",
}


def developer_of(model: LanguageModel) -> str:
    """As a slug: the organization on record, or else the maker of the model's family."""
    return _developer(model.organization, model.slug)


@lru_cache(maxsize=4096)
def _developer(organization: str, slug: str) -> str:
    family = re.split(r"[^a-z]", slug, maxsplit=1)[0]
    return name_key(organization) or _FAMILIES.get(family, NOT_STATED)


SCHEMA_VERSION = "0.3.0"
METRICS = {
    "full_pass": ("Full-task completion", "Tasks with every criterion met."),
    "strict": ("Criterion coverage", "Criteria met in an average task."),
    "graded": (
        "Criterion coverage with partial credit",
        "The same, with half for a criterion partly met.",
    ),
}


def as_list(export: Export) -> str:
    return json_list(_records(export)) + "\n"


def as_archive(export: Export) -> bytes:
    """A file for each record, at the path where their datastore and its validator want it."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for row, record in zip(export.board.rows, _records(export), strict=True):
            model = record["model_info"]
            folders = "/".join([export.board.benchmark.slug, model["developer"], model["id"]])
            text = json.dumps(record, ensure_ascii=False) + "\n"
            archive.writestr(f"data/{folders}/{row.entry.id}.json", text)
    return content.getvalue()


def _records(export: Export) -> list[dict[str, Any]]:
    board, retrieved = export.board, str(int(timezone.now().timestamp()))
    library = {"name": "unknown", "version": "unknown"}
    if board.provenance == Provenance.GRADED:
        library = {"name": "fullpass", "version": version("fullpass")}
    shared = {"population": wording.population(board.version, board.task_set)}
    rows = [
        data | shared | {"developer": developer_of(entry.model)}
        for data, (entry, _, _) in zip(export.rows(), board.rows, strict=True)
    ]
    return [_record(export, row, retrieved, library) for row in rows]


def _record(
    export: Export, row: dict[str, Any], retrieved: str, library: dict[str, str]
) -> dict[str, Any]:
    graded_here = export.board.provenance == Provenance.GRADED
    source = export.identity | {
        "citation": row["citation"],
        "submitter": row["submitter"],
        "run_by_site": row["run_by_site"] and "true",
        "conditions": row["conditions"] and json.dumps(row["conditions"], ensure_ascii=False),
        "follow_ups": row["follow_ups"] and json.dumps(row["follow_ups"]),
        "cite_url": row["cite_url"],
        "caveats": "; ".join(row["caveats"]),
    }
    harness = {"harness": row["harness"]["name"], "harness_version": row["harness"]["version"]}
    # The format has no field for a harness, and no null score.
    details = harness | {
        "settings": json.dumps(row["settings"], ensure_ascii=False),
        "runs": str(row["runs"]),
        **{name: NOT_REPORTED if row[name] is None else str(row[name]) for name in METRICS},
        **{key: str(row["effort"][key]) for key in MEASURES if row["effort"][key] is not None},
    }
    # One model can hold several rows, so its name alone would not make the id unique.
    identifier = f"{export.board.benchmark.slug}/{row['model']['slug']}_{row['id']}/{retrieved}"
    return {
        "schema_version": SCHEMA_VERSION,
        "evaluation_id": identifier,
        "retrieved_timestamp": retrieved,
        "source_metadata": {
            "source_name": "Fullpass",
            "source_type": "evaluation_run" if graded_here else "documentation",
            "source_organization_name": "Fullpass",
            "source_organization_url": export.site_url,
            "evaluator_relationship": "third_party" if graded_here else "other",
            "additional_details": {name: value for name, value in source.items() if value},
        },
        "eval_library": library,
        "model_info": {
            "name": row["model"]["name"],
            "id": row["model"]["slug"],
            "developer": row["developer"],
            "additional_details": harness
            | {"deployment_type": "unknown", "model_availability": "unknown"},
        },
        "evaluation_results": [
            _result(export, row, metric, details) for metric in METRICS if row[metric] is not None
        ],
    }


def _result(
    export: Export, row: dict[str, Any], metric: str, details: dict[str, str]
) -> dict[str, Any]:
    board = export.board
    name, description = METRICS[metric]
    uncertainty = {"num_samples": row["tasks"]}
    if bounds := row.get(f"{metric}_interval"):
        uncertainty["confidence_interval"] = {
            "lower": bounds[0],
            "upper": bounds[1],
            "confidence_level": 0.95,
            "method": "Wilson" if metric == "full_pass" else "Wilson at an effective sample size",
        }
    return {
        "evaluation_result_id": f"{row['id']}/{metric}",
        "evaluation_name": row["population"],
        "source_data": {
            "dataset_name": board.benchmark.name,
            "source_type": "url",
            "url": [export.board_url],
        },
        "metric_config": {
            "evaluation_description": description,
            "metric_id": f"fullpass.{metric}",
            "metric_name": name,
            "metric_unit": "percent",
            "lower_is_better": False,
            "score_type": "continuous",
            "min_score": 0,
            "max_score": 100,
        },
        "score_details": {"score": row[metric], "details": details, "uncertainty": uncertainty},
    }
