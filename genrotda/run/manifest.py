"""`figures/manifest.json`: for each notebook in an output folder, what went in and came out."""

import json
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from genrotda.data.simulate import is_simulated
from genrotda.study.provenance import file_hash

MANIFEST = "figures/manifest.json"
Record = dict[str, Any]


class _Input(BaseModel):
    name: str
    sha256: str


class _StoredRecord(BaseModel):
    """What every version has written."""

    inputs: list[_Input]
    parameters: dict[str, Any]
    versions: dict[str, str]
    simulated: bool
    outputs: list[str]


def read_manifest(out: Path) -> dict[str, Record]:
    path = out / MANIFEST
    if not path.exists():
        return {}
    text = path.read_bytes()
    try:
        records = TypeAdapter(dict[str, _StoredRecord]).validate_json(text)
    except ValidationError:
        records = {}
    outputs = [PurePath(name) for record in records.values() for name in record.outputs]
    if not outputs or any(name.is_absolute() or ".." in name.parts for name in outputs):
        raise ValueError(
            f"{path} is not a manifest that a run wrote, or it is damaged. "
            "Restore it, move it away, or change --out."
        )
    return json.loads(text)


def write_manifest(manifest: dict[str, Record], folder: Path) -> None:
    text = json.dumps(manifest, indent=1, sort_keys=True, ensure_ascii=False)
    (folder / MANIFEST).parent.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).write_text(text + "\n", "utf-8")


def outputs_of(manifest: dict[str, Record]) -> set[str]:
    return {name for record in manifest.values() for name in record["outputs"]}


def describe(files: list[Path]) -> list[dict[str, Any]]:
    return [{"name": f.name, "bytes": f.stat().st_size, "sha256": file_hash(f)} for f in files]


def data_of(inputs: list[dict[str, Any]]) -> list[str]:
    """What tells these inputs from others. A simulated file has other bytes on each machine."""
    return sorted(file["name"] if is_simulated(file["name"]) else file["sha256"] for file in inputs)


def differences(manifest: dict[str, Record]) -> dict[str, list[list[str]]]:
    """For each thing in which the notebooks differ, the groups of those that agree on it."""
    groups: dict[str, dict[str, list[str]]] = {}
    for notebook, record in sorted(manifest.items()):
        facts = record["parameters"] | {"the code's version": record["versions"]}
        if record["inputs"]:
            facts["the data"] = data_of(record["inputs"])
        for name, value in facts.items():
            value = float(value) if isinstance(value, int) else value  # 60 is 60.0
            text = json.dumps(value, sort_keys=True)
            groups.setdefault(name, {}).setdefault(text, []).append(notebook)
    return {name: list(group.values()) for name, group in groups.items() if len(group) > 1}
