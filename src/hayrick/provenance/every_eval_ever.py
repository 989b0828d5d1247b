"""Scores in the Every Eval Ever result schema."""

import datetime
import json
import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hayrick.core.files import write_json
from hayrick.core.lengths import show_length
from hayrick.provenance.privacy import public_identity
from hayrick.scoring.records import Provenance, Record

SCHEMA_VERSION = "0.3.0"
RELATIONSHIPS = ("first_party", "third_party", "collaborative", "other")


@dataclass(frozen=True)
class Attribution:
    """What the schema asks for that a score does not record."""

    organization: str
    relationship: str
    developer: str  # Of a model whose name does not start with it.


def write_result(folder: Path, record: Record, attribution: Attribution) -> Path:
    """Write data/COLLECTION/DEVELOPER/MODEL/UUID.json, which is the public datastore's layout."""
    summary, provenance = record.summary, record.provenance
    assert provenance
    full_name = str(provenance.model.get("model") or summary.model.replace("/", "-"))
    developer, _, name = full_name.partition("/")
    parts = (developer, name) if name else (attribution.developer, developer)
    model_id = "/".join(map(_folder, parts))
    collection = _folder(f"hayrick-{summary.task.partition('/')[0]}")
    stem = uuid.UUID(record.score_id[:32], version=4)  # The same score always gets the same file.
    path = folder / "data" / collection / model_id / f"{stem}.json"
    write_json(path, _result(record, provenance, model_id, attribution))
    return path


def _folder(name: str) -> str:
    cleaned = re.sub(r"[^\w.+-]", "_", name).strip(".") or "unknown"
    return f"{cleaned}_" if cleaned == "data" else cleaned


def _strings(**fields: Any) -> dict[str, str]:
    return {name: v if isinstance(v, str) else json.dumps(v) for name, v in fields.items()}


def _model_info(record: Record, provenance: Provenance, model_id: str) -> dict[str, Any]:
    identity = public_identity(provenance.model)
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
            **_strings(**identity),
        },
    }


def _source_data(record: Record, provenance: Provenance) -> dict[str, Any]:
    summary, files = record.summary, [file for file in provenance.files if file.kind == "data"]
    urls = [file.url for file in files if file.url]
    ids = {"dataset_id": summary.dataset_id, "recipe_id": summary.recipe_id}
    return {
        "dataset_name": summary.task,
        **({"source_type": "url", "url": urls} if urls else {"source_type": "other"}),
        "additional_details": _strings(**ids, sha256={file.name: file.sha256 for file in files}),
    }


def _result(
    record: Record, provenance: Provenance, model_id: str, attribution: Attribution
) -> dict[str, Any]:
    summary, request = record.summary, provenance.request
    made = str(datetime.datetime.fromisoformat(record.made.at).timestamp())
    name = summary.task + ("" if summary.length is None else f"@{show_length(summary.length)}")
    sent = {key: request[key] for key in ("temperature", "top_p", "max_tokens") if key in request}
    details = {key: getattr(summary, key) for key in ("official", "deviations", "outcomes")}
    parameters = {"length": summary.length, "version": provenance.scorer_version}
    interval = {"lower": summary.ci_low, "upper": summary.ci_high, "confidence_level": 0.95}
    uncertainty = {"confidence_interval": interval, "num_samples": summary.samples}
    return {
        "schema_version": SCHEMA_VERSION,
        "evaluation_id": f"{name}/{model_id}/{made}",
        "evaluation_timestamp": made,
        "retrieved_timestamp": made,
        "source_metadata": {
            "source_name": "Hayrick",
            "source_type": "evaluation_run",
            "source_organization_name": attribution.organization,
            "evaluator_relationship": attribution.relationship,
        },
        "eval_library": {"name": "hayrick", "version": record.made.hayrick},
        "model_info": _model_info(record, provenance, model_id),
        "evaluation_results": [
            {
                "evaluation_result_id": summary.score_id,
                "evaluation_name": name,
                "source_data": _source_data(record, provenance),
                "metric_config": {
                    "metric_id": f"hayrick.{provenance.scorer}",
                    "metric_name": provenance.scorer,
                    "metric_unit": "proportion",
                    "metric_parameters": parameters,
                    "lower_is_better": False,
                    "score_type": "continuous",
                    "min_score": 0,
                    "max_score": 1,
                },
                "score_details": {
                    "score": summary.score,
                    "details": _strings(**details),
                    "uncertainty": uncertainty,
                },
                "generation_config": {"generation_args": sent},
            }
        ],
    }
