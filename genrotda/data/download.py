"""Fetch Citi Bike's monthly files from its public bucket, once."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

import pandas as pd
import requests
import tenacity
import urllib3
from tqdm import tqdm

from genrotda.data.archives import is_sound_zip, named_month

BUCKET_URL = "https://s3.amazonaws.com/tripdata/"
_BUNDLE = re.compile(r"(20\d\d)-citibike-tripdata(\.csv)?\.zip")
_TIMEOUT = 5, 30  # seconds to connect, and to answer
_FAILURES = (requests.RequestException, ElementTree.ParseError)
_RETRY = tenacity.Retrying(
    retry=tenacity.retry_if_exception_type(_FAILURES),
    stop=tenacity.stop_after_attempt(6),
    wait=tenacity.wait_exponential(0.25),
    reraise=True,
)


class BucketUnreachableError(ConnectionError):
    """There is no network, and nothing is cached."""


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
    """Put the files of `months` into `folder`. Return those that the bucket lacks, and why.

    A month that exists but cannot be had is an error: a run without it is another study.
    """
    held = [Entry(file.name, 0, "") for file in folder.glob("*.zip")]
    cached = {month: entry.key for month in months if (entry := _choose(held, system, month))}
    damaged = {key for key in cached.values() if not is_sound_zip(folder / key)}
    wanted = [month for month in months if month not in cached or cached[month] in damaged]
    if not wanted:
        return {}

    url = os.environ.get("GENROTDA_BUCKET_URL", BUCKET_URL).rstrip("/") + "/"
    failures: list[Exception] = []
    try:
        listing = _RETRY(_listing_or_note_failure, url, failures)
    except _FAILURES as error:
        offline = all(map(_never_connected, failures))
        if offline and not cached:
            raise BucketUnreachableError("the Citi Bike bucket cannot be reached") from error
        if cached and all(_absent_mark(folder, month).exists() for month in wanted):
            return dict.fromkeys(wanted, "not in the bucket when it was last reached")
        cause = "cannot be reached" if offline else f"keeps failing ({error})"
        raise _cannot_get(wanted, f"the Citi Bike bucket {cause}") from error

    chosen = {month: entry for month in wanted if (entry := _choose(listing, system, month))}
    missing = [month for month in wanted if month not in chosen]
    reason = f"not in the bucket, which has {_offer(listing, system)}"
    if len(missing) == len(months):
        raise ValueError(f"No data for {', '.join(missing)}: {reason}.")
    folder.mkdir(parents=True, exist_ok=True)
    for key in damaged:
        (folder / key).unlink()
    for month in wanted:
        _absent_mark(folder, month).unlink(missing_ok=True)
    for month in missing:
        _absent_mark(folder, month).touch()
    _fetch_all(url, chosen, folder)
    return dict.fromkeys(missing, reason)


def _absent_mark(folder: Path, month: str) -> Path:
    """An empty file which says that the bucket lacked this month, so a run can go on offline."""
    return folder / f".{month}.absent"


def _cannot_get(months: list[str], cause: str) -> ConnectionError:
    return ConnectionError(
        f"Cannot get {', '.join(months)}: {cause}. Try again later; finished downloads are kept. "
        "To go without, choose other months with -p years and -p more_months, or pass --data or "
        "--simulated."
    )


def _never_connected(error: Exception) -> bool:
    """No such host, no route to it, or a refusal. Any answer at all shows that it is there."""
    reason = getattr(error.args[0], "reason", None) if error.args else None
    return isinstance(
        reason, urllib3.exceptions.ConnectTimeoutError | urllib3.exceptions.ProxyError
    )


def _listing_or_note_failure(url: str, failures: list[Exception]) -> list[Entry]:
    try:
        return _listing(url)
    except _FAILURES as error:
        failures.append(error)
        raise


def _listing(url: str) -> list[Entry]:
    entries: list[Entry] = []
    marker = ""
    while True:
        reply = requests.get(url, params={"marker": marker} if marker else None, timeout=_TIMEOUT)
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


def _fetch_all(url: str, chosen: dict[str, Entry], folder: Path) -> None:
    if entries := set(chosen.values()):
        size = sum(entry.size for entry in entries)
        print(f"Downloading {len(entries)} files, {size / 1e6:,.1f} MB in all.", flush=True)
    for month, entry in chosen.items():
        try:
            _RETRY(_fetch, url, entry, folder)
        except requests.RequestException as error:
            raise _cannot_get([month], f"its download keeps failing ({error})") from error


def _fetch(url: str, entry: Entry, folder: Path) -> None:
    """Download beside the final name, going on from a cut, and rename only a sound zip."""
    if (folder / entry.key).exists():
        return
    part = folder / f".{entry.key}.{entry.size}.part"
    have = part.stat().st_size if part.exists() else 0
    headers = {"Range": f"bytes={have}-"} if 0 < have < entry.size else {}
    with requests.get(
        url + quote(entry.key), headers=headers, stream=True, timeout=_TIMEOUT
    ) as reply:
        reply.raise_for_status()
        have = have if reply.status_code == 206 else 0
        bar = tqdm(desc=entry.key, initial=have, total=entry.size, unit="B", unit_scale=True)
        with part.open("ab" if have else "wb") as file, bar:
            for block in reply.iter_content(2**16):
                file.write(block)
                bar.update(len(block))
                if file.tell() > entry.size:
                    break
    if part.stat().st_size != entry.size or not is_sound_zip(part):
        part.unlink()
        raise requests.RequestException(f"{entry.key} arrived cut off or damaged")
    part.replace(folder / entry.key)
