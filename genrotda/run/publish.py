"""Put a finished run's outputs into place: all of them, or none."""

from pathlib import Path

from genrotda.run.manifest import MANIFEST, Record, outputs_of, read_manifest, write_manifest
from genrotda.run.notebooks import read_executed
from genrotda.run.ownership import check_replaceable, expected_outputs, keep_edits
from genrotda.run.report import LISTING, REPORT, files_of_report, write_report
from genrotda.run.staging import swap_in


def check_publishable(notebooks: list[Path], out: Path, sources: Path) -> None:
    """Raise now, rather than after the run, for whatever would stop `publish`."""
    manifest = read_manifest(out)
    outputs = [name for source in notebooks for name in expected_outputs(source)]
    check_replaceable([*outputs, MANIFEST, REPORT, LISTING], out, sources, manifest)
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
    report = write_report(manifest, new, out)

    written = [*sorted(outputs_of(records)), MANIFEST]
    check_replaceable([*written, *report], out, sources, earlier)
    no_longer_written = outputs_of(earlier) - outputs_of(manifest)
    outdated = [name for name in no_longer_written if (out / name).is_file()]
    keep_edits([*written, *outdated], out, sources, earlier)
    swap_in(staging, [*written, *report], [*outdated, *_outdated_pages(out, report)])
    if out / "notebooks" == sources:
        for name in records:
            (sources / f"{name}.py").touch()  # jupytext distrusts a source older than its pair


def publish_report(staging: Path, sources: Path, binder: str) -> None:
    """Replace the report alone."""
    out = staging.parent
    manifest = read_manifest(out)
    report = write_report(manifest, staging / "new", out, binder)
    check_replaceable(report, out, sources, manifest)
    swap_in(staging, report, _outdated_pages(out, report))


def _outdated_pages(out: Path, report: list[str]) -> list[str]:
    return [name for name in files_of_report(out) - set(report) if (out / name).is_file()]
