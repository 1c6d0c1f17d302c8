"""Put a finished run's outputs into place: all of them, or none."""

from pathlib import Path

from genrotda.run.manifest import MANIFEST, Record, outputs_of, read_manifest, write_manifest
from genrotda.run.notebooks import read_executed
from genrotda.run.ownership import check_replaceable, expected_outputs, keep_edits
from genrotda.run.report import REPORT, write_report
from genrotda.run.staging import swap_in


def check_publishable(notebooks: list[Path], out: Path, sources: Path) -> None:
    """Raise now, rather than after the run, for whatever would stop `publish`."""
    manifest = read_manifest(out)
    outputs = [name for source in notebooks for name in expected_outputs(source)]
    check_replaceable([*outputs, MANIFEST, REPORT], out, sources, manifest)
    for name in {*manifest, *(source.stem for source in notebooks)}:
        if (executed := out / "notebooks" / f"{name}.ipynb").exists():
            read_executed(executed)


def publish(staging: Path, sources: Path, records: dict[str, Record]) -> None:
    """Replace the outputs of the notebooks in `records`; those of the others stay."""
    out, new = staging.parent, staging / "new"
    earlier = read_manifest(out)
    manifest = earlier | records
    for name, record in records.items():
        for output in record["outputs"]:
            (new / output).parent.mkdir(parents=True, exist_ok=True)
            (staging / name / output).replace(new / output)
    write_manifest(manifest, new)
    write_report(manifest, new, out)

    written = [*sorted(outputs_of(records)), REPORT, MANIFEST]
    check_replaceable(written, out, sources, earlier)
    no_longer_written = outputs_of(earlier) - outputs_of(manifest)
    outdated = [name for name in no_longer_written if (out / name).is_file()]
    keep_edits([*written, *outdated], out, sources, earlier)
    swap_in(staging, written, outdated)
    if out / "notebooks" == sources:
        for name in records:
            (sources / f"{name}.py").touch()  # jupytext distrusts a source older than its pair
