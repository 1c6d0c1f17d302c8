"""The files that the site shows, or offers for download."""

import base64
import json
from pathlib import Path


def copy_downloads(files: dict[str, Path], site: Path, static: Path) -> None:
    """Copy them into the site, and into the script from which `site.js` saves them."""
    copies = {}
    for name, file in sorted(files.items()):
        if not _is_public(name) or not file.is_file():
            continue
        content = file.read_bytes()
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content)
        if file.parent.name != "phone":
            copies[file.name] = base64.b64encode(content).decode()
    (static / "downloads.js").write_text(f"window.downloads = {json.dumps(copies)};", "utf-8")


def _is_public(name: str) -> bool:
    """Not the forecasts: they hold station-hours, which the data's licence may keep private."""
    return name.startswith(("figures/tables/", "homework/")) or name.endswith((".png", ".pdf"))
