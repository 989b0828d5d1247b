"""Scores in the Every Eval Ever result schema."""

import datetime
import json
import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hayrick.core.lengths import show_length
from hayrick.scoring.records import Provenance, Record

SCHEMA_VERSION = "0.3.0"


RELATIONSHIPS = ("first_party", "third_party", "collaborative", "other")


@dataclass(frozen=True)
class About:
    """What the schema asks for that a score does not record."""

    organization: str
    relationship: str
    developer: str  # Of a model whose name does not start with it.


def place_of(record: Record, made_from: Provenance, about: About) -> Path:
    """data/COLLECTION/DEVELOPER/MODEL/UUID.json, as the public datastore lays its files out."""
    name = uuid.UUID(record.score_id[:32], version=4)  # The same score always gets the same file.
    collection = _folder(f"hayrick-{record.summary.task.partition('/')[0]}")
    return Path("data", collection, *_model_id(record, made_from, about).split("/"), f"{name}.json")


def _folder(name: str) -> str:
    cleaned = re.sub(r"[^\w.+-]", "_", name).strip(".") or "unknown"
    return f"{cleaned}_" if cleaned == "data" else cleaned


def _model_id(record: Record, made_from: Provenance, about: About) -> str:
    local_name = record.summary.model.replace("/", "-")
    developer, _, name = str(made_from.model.get("model") or local_name).partition("/")
    return "/".join(map(_folder, (developer, name) if name else (about.developer, developer)))


def _strings(fields: dict[str, Any]) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in fields.items()
    }


def _model_info(record: Record, made_from: Provenance, about: About) -> dict[str, Any]:
    identity, model_id = dict(made_from.model), _model_id(record, made_from, about)
    local = bool(identity["weights"].keys() & {"commit", "sha256"})  # Hayrick loaded them itself.
    if "url" in identity["weights"]:  # The address of a private server is not for publishing.
        del identity["weights"]
    return {
        "name": identity.get("model") or record.summary.model,
        "id": model_id,
        "developer": model_id.partition("/")[0],
        **({"inference_engine": {"name": identity["engine"]}} if local else {}),
        "additional_details": {
            "deployment_type": "self_deployed" if local else "unknown",
            "model_availability": "unknown",
            **_strings(identity),
        },
    }


def _source_data(record: Record, made_from: Provenance) -> dict[str, Any]:
    summary, files = record.summary, [file for file in made_from.files if file.kind == "data"]
    urls = [file.url for file in files if file.url]
    ids = {"dataset_id": summary.dataset_id, "recipe_id": summary.recipe_id}
    return {
        "dataset_name": summary.task,
        **({"source_type": "url", "url": urls} if urls else {"source_type": "other"}),
        "additional_details": _strings(
            {**ids, "sha256": {file.name: file.sha256 for file in files}}
        ),
    }


def result_of(record: Record, made_from: Provenance, about: About) -> dict[str, Any]:
    summary = record.summary
    made = str(datetime.datetime.fromisoformat(record.made.at).timestamp())
    name = (
        summary.task if summary.length is None else f"{summary.task}@{show_length(summary.length)}"
    )
    sent = {
        key: made_from.request[key]
        for key in ("temperature", "top_p", "max_tokens")
        if key in made_from.request
    }
    standing = {
        "official": summary.official,
        "deviations": summary.deviations,
        "outcomes": summary.outcomes,
    }
    interval = {"lower": summary.ci_low, "upper": summary.ci_high, "confidence_level": 0.95}
    return {
        "schema_version": SCHEMA_VERSION,
        "evaluation_id": f"{name}/{_model_id(record, made_from, about)}/{made}",
        "evaluation_timestamp": made,
        "retrieved_timestamp": made,
        "source_metadata": {
            "source_name": "Hayrick",
            "source_type": "evaluation_run",
            "source_organization_name": about.organization,
            "evaluator_relationship": about.relationship,
        },
        "eval_library": {"name": "hayrick", "version": record.made.hayrick},
        "model_info": _model_info(record, made_from, about),
        "evaluation_results": [
            {
                "evaluation_result_id": summary.score_id,
                "evaluation_name": name,
                "source_data": _source_data(record, made_from),
                "metric_config": {
                    "metric_id": f"hayrick.{made_from.scorer}",
                    "metric_name": made_from.scorer,
                    "metric_unit": "proportion",
                    "metric_parameters": {
                        "length": summary.length,
                        "version": made_from.scorer_version,
                    },
                    "lower_is_better": False,
                    "score_type": "continuous",
                    "min_score": 0,
                    "max_score": 1,
                },
                "score_details": {
                    "score": summary.score,
                    "details": _strings(standing),
                    "uncertainty": {
                        "confidence_interval": interval,
                        "num_samples": summary.samples,
                    },
                },
                "generation_config": {"generation_args": sent},
            }
        ],
    }
