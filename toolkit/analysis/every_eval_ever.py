"""A run in the schema of Every Eval Ever: one record of its scores, and one of each row."""

import hashlib
import json
import math
import re
import uuid
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from toolkit.answers.interface import answer_type
from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.core.redaction import public
from toolkit.data.templates import render
from toolkit.runs.exporting import write_new
from toolkit.runs.folder import Run, RunLike, complete_run
from toolkit.runs.record import RunRecord
from toolkit.runs.rescoring import up_to_date
from toolkit.scoring.names import readable_names
from toolkit.scoring.statistics import PERCENT

SCHEMA_VERSION = "0.3.0"
_MODEL_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)+")
Json = dict[str, Any]


def export_every_eval_ever(
    run: RunLike, out: str | Path, *, model_id: str | None = None, organization: str | None = None
) -> Path:
    """Write a run in Every Eval Ever's schema, and return the path of its record. The rows lie beside it.

    Args:
        run: A run, or its folder.
        out: The folder in which to write data/TASK/DEVELOPER/MODEL/.
        model_id: DEVELOPER/MODEL. By default the hub id of weights that were used as they are.
        organization: Who ran the evaluation.
    """
    if model_id is not None and not _MODEL_ID.fullmatch(model_id):
        raise InputError(f"--model-id {model_id}: expected DEVELOPER/MODEL, such as google/flan-t5-small.")
    run = up_to_date(complete_run(run))
    record, hub_id = run.record, _hub_id(run.record)
    model_id = model_id or hub_id or f"unspecified/{_folder_name(record.system)}"
    # The same export gets the same name, so that repeating it adds no second record.
    content = digest([record.identity, record.created, record.scores.signatures, model_id, organization])
    name = uuid.UUID(hex=content[:32], version=4)
    folder = "/".join(["data", *map(_folder_name, [record.task, *model_id.split("/", 1)])])
    timestamp = str(int(datetime.fromisoformat(record.created).timestamp()))
    shared = {"schema_version": SCHEMA_VERSION, "evaluation_id": f"{record.task}/{model_id}/{name}"}
    summary: Json = shared | {
        "evaluation_timestamp": record.created,
        "retrieved_timestamp": timestamp,
        "source_metadata": {
            "source_type": "evaluation_run",
            "source_organization_name": organization or "unknown",
            "evaluator_relationship": "other",
        },
        "eval_library": {"name": "reasoning-toolkit", "version": record.versions.get("toolkit", "unknown")},
        "model_info": {
            "name": record.system,
            "id": model_id,
            "additional_details": {
                "deployment_type": "self_deployed" if "weights" in (record.model_spec or {}) else "unknown",
                "model_availability": "open_weights" if hub_id else "unknown",
            },
        },
        "evaluation_results": list(_results(run)),
    }
    if rows := [json.dumps(shared | {"model_id": model_id} | row) + "\n" for row in _rows(run)]:
        path, lines = f"{folder}/{name}_samples.jsonl", "".join(rows).encode()
        write_new(Path(out, path), lines)
        summary["detailed_evaluation_results"] = {
            "format": "jsonl",
            "file_path": path,
            "hash_algorithm": "sha256",
            "checksum": hashlib.sha256(lines).hexdigest(),
            "total_rows": len(rows),
        }
    write_new(file := Path(out, folder, f"{name}.json"), f"{json.dumps(summary, indent=2)}\n".encode())
    return file


def _hub_id(record: RunRecord) -> str | None:
    """Trained weights are another model than their base."""
    spec = record.model_spec or {}
    if record.training or spec.get("adapter") or spec.get("tuning"):
        return None
    weights = str(spec.get("weights"))
    return weights if _MODEL_ID.fullmatch(weights) and not Path(weights).exists() else None


def _folder_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip(".") or "_"


def _evaluation_name(record: RunRecord) -> str:
    return f"{record.task}_{record.perturbation.name}" if record.perturbation else record.task


def _results(run: Run) -> Iterator[Json]:
    record, task = run.record, run.task()
    source = task.data.splits[record.split]
    data: Json = {"source_type": "other"}
    if source.hub and record.data.official is not False:
        data = {"source_type": "hf_dataset", "hf_repo": source.hub.repository}
    data["additional_details"] = {"split": record.split, "fingerprint": record.data.fingerprint}
    settings: Json = {"additional_details": {"variant": record.variant, "protocol": record.protocol}}
    if record.source == "eval" and task.prompt:
        generation = task.generation
        settings["generation_args"] = {
            "temperature": generation.temperature,
            "max_tokens": generation.max_new_tokens,
        }
        more = {"num_beams": generation.num_beams, "shots": task.prompt.demonstrations.k, "seed": record.seed}
        settings["additional_details"] |= {name: str(value) for name, value in more.items()}
    warnings = [public(warning.model_dump()) for warning in run.warnings()]
    for key, name in readable_names(run.metrics, task.metrics).items():
        score = run.metrics[key]
        yield {
            "evaluation_result_id": key,
            "evaluation_name": _evaluation_name(record),
            "source_data": {"dataset_name": record.task, **data},
            "metric_config": {
                "metric_id": key,
                "metric_name": name,
                "metric_unit": "points",
                "lower_is_better": key in record.scores.lower_is_better,
                "additional_details": {"signature": public(record.scores.signatures[key])},
            },
            "score_details": {
                "score": score.value,
                "details": {"warnings": json.dumps(warnings)} if warnings else {},
                "uncertainty": {
                    "confidence_interval": {
                        "lower": score.low,
                        "upper": score.high,
                        "confidence_level": 0.95,
                    },
                    "num_samples": score.n,
                },
            },
            "generation_config": settings,
        }


def _rows(run: Run) -> Iterator[Json]:
    """Those that have a score of their own on the main metric, or on the first if that one is missing."""
    record, task = run.record, run.task()
    if not run.metrics:
        return
    key = record.main_metric if record.main_metric in run.metrics else next(iter(run.metrics))
    scores, is_right = run.statistics().per_example(key).tolist(), answer_type(task, record.protocol).is_right
    rows = zip(run.examples(), run.predictions(), run.readings(), scores, strict=True)
    for example, prediction, (answer, step, _), score in rows:
        if math.isnan(score):
            continue
        attribution = {"turn_idx": 0, "source": "output.raw", "is_terminal": True}
        attribution |= {"extracted_value": answer, "extraction_method": step}
        has_full_marks = score == PERCENT and key not in record.scores.lower_is_better
        yield {
            "evaluation_name": _evaluation_name(record),
            "evaluation_result_id": key,
            "sample_id": str(example.index),
            "interaction_type": "single_turn",
            "input": {
                "raw": render(task.prompt.template, example) if task.prompt else prediction.prompt,
                "formatted": prediction.prompt or None,
                "reference": [example.gold],
            },
            "output": {"raw": list(prediction.outputs)},
            "answer_attribution": [] if answer is None else [attribution],
            "evaluation": {
                "score": score,
                "is_correct": has_full_marks or (answer is not None and is_right(answer, example.gold)),
            },
        }
