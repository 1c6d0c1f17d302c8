"""Fetch Citi Bike's monthly files from its public bucket, once."""

import os
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

import pandas as pd
import requests
import tenacity
from tqdm import tqdm

from genrotda.data.archives import named_month

BUCKET_URL = "https://s3.amazonaws.com/tripdata/"
_BUNDLE = re.compile(r"(20\d\d)-citibike-tripdata(\.csv)?\.zip")


class BucketUnreachableError(ConnectionError):
    """The bucket gave no listing, and nothing is cached."""


@dataclass(frozen=True)
class Entry:
    key: str
    size: int
    modified: str


def system_of(name: str) -> str | None:
    """Whose file this is by its name: "jc", "nyc" or None."""
    if named_month(name) or _BUNDLE.fullmatch(name):
        return "jc" if name.upper().startswith("JC") else "nyc"
    return None


def bundle_year(name: str) -> int | None:
    found = _BUNDLE.fullmatch(name)
    return int(found[1]) if found else None


def download(system: str, months: list[str], folder: Path) -> dict[str, str]:
    """Put the files of `months` into `folder`. Return the months left missing, and why."""
    held = [Entry(file.name, 0, "") for file in folder.glob("*.zip")]
    wanted = [month for month in months if not _choose(held, system, month)]
    if not wanted:
        return {}
    url = os.environ.get("GENROTDA_BUCKET_URL", BUCKET_URL).rstrip("/") + "/"
    try:
        listing = _listing(url)
    except (requests.RequestException, ElementTree.ParseError) as error:
        cause = f"the Citi Bike bucket cannot be reached ({type(error).__name__})"
        if len(wanted) == len(months):
            raise BucketUnreachableError(cause) from error
        return dict.fromkeys(wanted, cause)
    chosen = {month: _choose(listing, system, month) for month in wanted}
    missing = {m: f"not in the bucket, which has {_offer(listing, system)}" for m in wanted}
    if entries := {entry for entry in chosen.values() if entry}:
        size = sum(entry.size for entry in entries)
        print(f"Downloading {len(entries)} files, {size / 1e6:,.1f} MB in all.", flush=True)
    for month, entry in chosen.items():
        try:
            if entry:
                _fetch(url, entry, folder)
                del missing[month]
        except requests.RequestException as error:
            missing[month] = f"the download failed: {error}"
    if len(missing) == len(months):
        reasons = "; ".join(dict.fromkeys(missing.values()))
        raise ValueError(f"No data for {', '.join(missing)}: {reasons}.")
    return missing


def _listing(url: str) -> list[Entry]:
    entries: list[Entry] = []
    marker = ""
    while True:
        reply = requests.get(url, params={"marker": marker} if marker else None, timeout=4)
        reply.raise_for_status()
        page = ElementTree.fromstring(reply.content)
        if not page.tag.endswith("ListBucketResult"):
            raise requests.RequestException("not a bucket listing")
        for item in page.findall("{*}Contents"):
            key, size, modified = (
                item.findtext(f"{{*}}{n}", "") for n in ("Key", "Size", "LastModified")
            )
            entries.append(Entry(key, int(size or 0), modified))
        if page.findtext("{*}IsTruncated") != "true" or not entries or entries[-1].key == marker:
            # A key becomes a file name, so one that is a path is never used.
            return [e for e in entries if re.fullmatch(r"[\w .-]+\.zip", e.key) and e.size]
        marker = entries[-1].key


def _choose(entries: list[Entry], system: str, month: str) -> Entry | None:
    """The month's newest own file or, failing that, its year's bundle."""
    period = pd.Period(month, "M")
    ours = [entry for entry in entries if system_of(entry.key) == system]
    found = [entry for entry in ours if named_month(entry.key) == period]
    found = found or [entry for entry in ours if bundle_year(entry.key) == period.year]
    return max(found, key=lambda entry: entry.modified, default=None)


def _offer(entries: list[Entry], system: str) -> str:
    keys = [entry.key for entry in entries if system_of(entry.key) == system]
    names = sorted({str(named_month(key) or bundle_year(key)) for key in keys})
    return ", ".join(names if len(names) <= 24 else [*names[:3], "...", *names[-12:]]) or "none"


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(requests.RequestException),
    stop=tenacity.stop_after_attempt(4),
    wait=tenacity.wait_exponential(0.2),
    reraise=True,
)
def _fetch(url: str, entry: Entry, folder: Path) -> None:
    """Download beside the final name, going on from a cut, and rename only a sound zip."""
    if (folder / entry.key).exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    part = folder / f".{entry.key}.{entry.size}.part"
    have = part.stat().st_size if part.exists() else 0
    headers = {"Range": f"bytes={have}-"} if 0 < have < entry.size else {}
    with requests.get(url + quote(entry.key), headers=headers, stream=True, timeout=30) as reply:
        reply.raise_for_status()
        have = have if reply.status_code == 206 else 0
        bar = tqdm(desc=entry.key, initial=have, total=entry.size, unit="B", unit_scale=True)
        with part.open("ab" if have else "wb") as file, bar:
            for block in reply.iter_content(2**16):
                file.write(block)
                bar.update(len(block))
                if file.tell() > entry.size:
                    break
    if part.stat().st_size != entry.size or not _is_sound(part):
        part.unlink()
        raise requests.RequestException(f"{entry.key} arrived cut off or damaged")
    part.replace(folder / entry.key)


def _is_sound(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return False
