"""Fetch Citi Bike's monthly files from its public bucket, and other places' files, once."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import pandas as pd
import requests
import tenacity
from tqdm import tqdm
from urllib3.exceptions import ConnectTimeoutError, ProxyError

from genrotda.data.files import is_sound_zip, named_month

BUCKET_URL = "https://s3.amazonaws.com/tripdata/"
TIMEOUT = 5, 30  # seconds to connect, and to answer
_FAILURES = (requests.RequestException, ElementTree.ParseError)
RETRY = tenacity.Retrying(
    retry=tenacity.retry_if_exception_type(_FAILURES),
    stop=tenacity.stop_after_attempt(6),
    wait=tenacity.wait_exponential(0.25),
    reraise=True,
)


class BucketUnreachableError(ConnectionError):
    """There is no network, and nothing is cached."""


def system_of(name: str) -> str | None:
    """Whose file this is by its name: "jc", "nyc" or None."""
    if named_month(name) or bundle_year(name):
        return "jc" if name.upper().startswith("JC") else "nyc"
    return None


def bundle_year(name: str) -> int | None:
    found = re.fullmatch(r"(20\d\d)-citibike-tripdata(\.csv)?\.zip", name)
    return int(found[1]) if found else None


def download(system: str, months: list[str], folder: Path) -> dict[str, str]:
    """Put the files of `months` into `folder`. Return those that the bucket lacks, and why.

    A month that exists but cannot be had is an error: a run without it is another study.
    """
    cached = _choose([file.name for file in folder.glob("*.zip")], system, months)
    damaged = {key for key in cached.values() if not is_sound_zip(folder / key)}
    wanted = [month for month in months if month not in cached or cached[month] in damaged]
    if not wanted:
        return {}
    # An empty file says that the bucket lacked a month, so that a run can go on offline.
    marks = {month: folder / f".{month}.absent" for month in wanted}

    url = os.environ.get("GENROTDA_BUCKET_URL", BUCKET_URL).rstrip("/") + "/"
    attempts: list[Any] = []
    try:
        sizes = RETRY.copy(after=lambda state: attempts.append(state.outcome))(_listing, url)
    except _FAILURES as error:
        offline = all(_never_connected(attempt.exception()) for attempt in attempts)
        if offline and not cached:
            raise BucketUnreachableError("the Citi Bike bucket cannot be reached") from error
        if cached and all(mark.exists() for mark in marks.values()):
            return dict.fromkeys(wanted, "not in the bucket when it was last reached")
        cause = "cannot be reached" if offline else f"keeps failing ({error})"
        raise _cannot_get(wanted, f"the Citi Bike bucket {cause}") from error

    chosen = _choose(list(sizes), system, wanted)
    missing = [month for month in wanted if month not in chosen]
    offer = sorted({str(named_month(k) or bundle_year(k)) for k in sizes if system_of(k) == system})
    offer = offer if len(offer) <= 24 else [*offer[:3], "...", *offer[-12:]]
    reason = f"not in the bucket, which has {', '.join(offer) or 'none'}"
    if len(missing) == len(months):
        raise ValueError(f"No data for {', '.join(missing)}: {reason}.")
    folder.mkdir(parents=True, exist_ok=True)
    for outdated in [*marks.values(), *(folder / key for key in damaged)]:
        outdated.unlink(missing_ok=True)
    for month in missing:
        marks[month].touch()

    if keys := set(chosen.values()):
        megabytes = sum(sizes[key] for key in keys) / 1e6
        print(f"Downloading {len(keys)} files, {megabytes:,.1f} MB in all.", flush=True)
    for month, key in chosen.items():
        try:
            RETRY(_fetch, url + quote(key), sizes[key], folder / key)
        except requests.RequestException as error:
            raise _cannot_get([month], f"its download keeps failing ({error})") from error
    return dict.fromkeys(missing, reason)


def fetch(url: str, name: str, folder: Path) -> Path:
    """`folder / name`, downloaded from `url` if it is not there. A mirror has it under `name`."""
    path = folder / name
    if path.exists():
        return path
    if mirror := os.environ.get("GENROTDA_BUCKET_URL"):
        url = f"{mirror.rstrip('/')}/{name}"
    try:
        reply = requests.get(url, timeout=TIMEOUT)
        reply.raise_for_status()
    except requests.RequestException as error:
        raise ConnectionError(f"{name} could not be downloaded") from error
    if not reply.content or "html" in reply.headers.get("Content-Type", ""):  # such as a login page
        raise ConnectionError(f"the download of {name} is not a table")
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    part.write_bytes(reply.content)
    return part.replace(path)


def _cannot_get(months: list[str], cause: str) -> ConnectionError:
    return ConnectionError(
        f"Cannot get {', '.join(months)}: {cause}. Try again later; finished downloads are kept. "
        "To go without, choose other months with -p years and -p more_months, or pass --data or "
        "--simulated."
    )


def _never_connected(error: Exception) -> bool:
    """No such host, no route to it, or a refusal. Any answer at all shows that it is there."""
    reason = getattr(error.args[0], "reason", None) if error.args else None
    return isinstance(reason, ConnectTimeoutError | ProxyError)


def _listing(url: str) -> dict[str, int]:
    """The size of each zip in the bucket, with the newest first."""
    files: list[list[str]] = []
    marker = None
    while True:
        reply = requests.get(url, params={"marker": marker}, timeout=TIMEOUT)
        reply.raise_for_status()
        page = ElementTree.fromstring(reply.content)
        if not page.tag.endswith("ListBucketResult"):
            raise requests.RequestException("not a bucket listing")
        for item in page.findall("{*}Contents"):
            files.append([item.findtext("{*}" + n, "") for n in ("Key", "Size", "LastModified")])
        if page.findtext("{*}IsTruncated") != "true" or not files or files[-1][0] == marker:
            break
        marker = files[-1][0]
    files.sort(key=lambda file: file[2], reverse=True)
    sizes = {key: int(size or 0) for key, size, _ in files}
    # A key becomes a file name, so one that is a path is never used.
    return {key: sizes[key] for key in sizes if sizes[key] and re.fullmatch(r"[\w .-]+\.zip", key)}


def _choose(names: list[str], system: str, months: list[str]) -> dict[str, str]:
    """For each month that has one, its first own file or, failing that, its year's bundle."""
    ours = [name for name in names if system_of(name) == system]
    chosen = {}
    for month in months:
        period = pd.Period(month, "M")
        own = [name for name in ours if named_month(name) == period]
        if found := own or [name for name in ours if bundle_year(name) == period.year]:
            chosen[month] = found[0]
    return chosen


def _fetch(url: str, size: int, path: Path) -> None:
    """Download beside the final name, going on from a cut, and rename only a sound zip."""
    if path.exists():
        return
    part = path.with_name(f".{path.name}.{size}.part")
    have = part.stat().st_size if part.exists() else 0
    headers = {"Range": f"bytes={have}-"} if 0 < have < size else {}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as reply:
        reply.raise_for_status()
        have = have if reply.status_code == 206 else 0
        bar = tqdm(desc=path.name, initial=have, total=size, unit="B", unit_scale=True)
        with part.open("ab" if have else "wb") as file, bar:
            for block in reply.iter_content(2**16):
                bar.update(file.write(block))
                if file.tell() > size:
                    break
    if part.stat().st_size != size or not is_sound_zip(part):
        part.unlink()
        raise requests.RequestException(f"{path.name} arrived cut off or damaged")
    part.replace(path)
