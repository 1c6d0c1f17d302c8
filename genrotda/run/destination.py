"""Choose the output folder, so that one folder holds one study."""

import hashlib
import json
from pathlib import Path
from typing import Any

from genrotda.project import is_checkout
from genrotda.run.manifest import Record, data_of, read_manifest
from genrotda.run.notebooks import own_parameters
from genrotda.run.plan import Plan
from genrotda.run.staging import clear_abandoned
from genrotda.study.settings import DEFAULT, LOCAL, OWN_DATA, QUICK


def choose_out(root: Path, sources: Path, plan: Plan) -> Path:
    """The usual folder for this kind of run or, if another study is there, a folder of its own."""
    out = usual_out(root, plan.given, plan.simulated)
    clear_abandoned(out)
    mixed = _would_mix(out, sources, plan)
    if mixed and not plan.given.get("out"):
        print(f"{mixed} So this run gets a folder of its own.")
        kind = "custom" if out == root else out.name
        out = root / "runs" / f"{kind}-{_tag(_changed(plan.given), data_of(plan.inputs))}"
        clear_abandoned(out)
        mixed = _would_mix(out, sources, plan)
    if mixed:
        raise ValueError(f"{mixed} Run all its notebooks again, or change --out.")
    return out


def usual_out(root: Path, given: dict[str, Any], simulated: bool) -> Path:
    """The checkout for the study on real data, at its defaults; a folder in runs/ otherwise."""
    marks = {"simulated": simulated, "own": given.get("after"), "quick": given.get("quick")}
    kind = "-".join(mark for mark, applies in marks.items() if applies)
    if given.get("out"):
        if kind and is_checkout(Path(given["out"])):
            raise ValueError(f"A {kind} run never overwrites the committed results; change --out.")
        return Path(given["out"])
    if kind:
        return root / "runs" / kind
    if changed := _changed(given):
        return root / "runs" / f"custom-{_tag(changed)}"
    return root if is_checkout(root) else root / "runs" / "full"  # which may have its own figures/


def _would_mix(out: Path, sources: Path, plan: Plan) -> str:
    """How a notebook that stays in `out` was run differently; empty if none was."""
    running = {source.stem for source in plan.notebooks}
    now = plan.settings.model_dump(exclude={*LOCAL, *OWN_DATA, "simulated"})
    for name, record in sorted(read_manifest(out).items()):
        if name in running or record.get("own data"):
            continue
        source = sources / f"{name}.py"
        own = own_parameters(source) if source.exists() else {}
        for parameter, then in _parameters_of(record).items():
            in_first_cell = parameter in own and own[parameter] != getattr(DEFAULT, parameter)
            if parameter in now and then != now[parameter] and not in_first_cell:
                return f"{out} holds {name} with {parameter} {then}, not {now[parameter]}."
        if plan.inputs and record["inputs"] and data_of(plan.inputs) != data_of(record["inputs"]):
            return f"{out} holds {name} from other data."
    return ""


def _parameters_of(record: Record) -> dict[str, Any]:
    """Before version 0.4, which records the months, two seed counts had another meaning."""
    outdated = [] if "months" in record else ["stress_seeds", "variant_seeds"]
    return {name: value for name, value in record["parameters"].items() if name not in outdated}


def _changed(given: dict[str, Any]) -> dict[str, Any]:
    usual = DEFAULT.model_dump() | (QUICK if given.get("quick") else {})
    return {
        name: value for name, value in given.items() if name not in LOCAL and value != usual[name]
    }


def _tag(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:8]
