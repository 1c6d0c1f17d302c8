"""Against a loopback server with the bucket's layout."""

import io
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlparse

import pytest

from genrotda.data import download as downloading
from genrotda.data.download import BucketUnreachableError, download
from genrotda.study.months import Months
from genrotda.study.origin import find_origin
from genrotda.study.settings import Settings


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


def month_zip(month, repeats=1):
    rows = "".join(f"{month}-{day:02} 08:00:00,A\n" for day in range(1, 29)) * repeats
    return archive({"trips.csv": "started_at,start_station_id\n" + rows})


class Bucket(BaseHTTPRequestHandler):
    def do_GET(self):
        server, address = self.server, urlparse(self.path)
        key, status, cut = unquote(address.path.lstrip("/")), 200, None
        server.requests.append((key, self.headers.get("Range")))
        if not key:
            rest = [
                k
                for k in sorted(server.files)
                if k > parse_qs(address.query).get("marker", [""])[0]
            ]
            items = "".join(
                f"<Contents><Key>{k}</Key><Size>{len(server.files[k])}</Size>"
                f"<LastModified>{server.modified.get(k, 2024)}</LastModified></Contents>"
                for k in rest[:2]
            )
            body = (
                '<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
                f"<IsTruncated>{str(len(rest) > 2).lower()}</IsTruncated>{items}</ListBucketResult>"
            ).encode()
            fault = server.listing_faults.pop() if server.listing_faults else None
            status = 503 if fault == "busy" else status
            body = b"<html>Please log in" if fault == "garbage" else body
            time.sleep(0.5 if fault == "slow" else 0)
            if fault in ("hang up", "slow"):
                return
        else:
            body, fault = server.files[key], server.faults.pop() if server.faults else None
            if wanted := self.headers.get("Range"):
                status, body = 206, body[int(wanted[6:-1]) :]
            status = 503 if fault == "busy" or key in server.broken else status
            body = bytes(len(body)) if fault == "garbage" else body
            cut = len(body) // 2 if fault == "cut" else None
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Bucket)
    inner = {
        f"2023-citibike-tripdata/2023{m}-citibike-tripdata.zip": month_zip(f"2023-{m}")
        for m in ("03", "10")
    }
    server.files = {
        "JC-202207-citbike-tripdata.csv.zip": month_zip("2022-07"),
        "JC-201707 citibike-tripdata.csv.zip": month_zip("2017-07"),
        "JC-202607-citibike-tripdata.zip": month_zip("2026-07", repeats=500),
        "2023-citibike-tripdata.zip": archive(inner),
        "202410-citibike-tripdata.csv.zip": month_zip("2024-10"),
        "JC-202507-citibike/../../escape.zip": month_zip("2025-07"),
    }
    server.requests, server.faults, server.listing_faults, server.broken = [], [], [], []
    server.modified = {}
    monkeypatch.setattr(downloading.RETRY, "sleep", lambda _: None)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("GENROTDA_BUCKET_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("GENROTDA_CACHE", str(tmp_path / "cache"))
    yield server
    server.shutdown()
    server.server_close()


def test_odd_names_come_from_the_listing_and_are_fetched_once(bucket, tmp_path, capsys):
    months = ["2017-07", "2022-07", "2026-07"]
    assert download("jc", months, tmp_path) == {}
    assert "3 files, 0.3 MB" in capsys.readouterr().out
    assert all(file.read_bytes() == bucket.files[file.name] for file in tmp_path.iterdir())
    bucket.requests.clear()
    assert download("jc", months, tmp_path) == {}
    assert bucket.requests == []


@pytest.mark.parametrize("ending", [".zip", ".csv.zip"])
def test_of_two_files_for_a_month_the_newer_is_taken(bucket, tmp_path, ending):
    stem = "JC-202607-citibike-tripdata"
    bucket.files[stem + ".csv.zip"] = month_zip("2026-07")
    bucket.modified[stem + ending] = 2026
    download("jc", ["2026-07"], tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == [stem + ending]


def test_new_york_in_october_is_found_inside_a_bundle(bucket):
    months = ["2023-10", "2024-10", "2025-10"]
    origin = find_origin(Settings(system="nyc"), months)
    found, missing = origin.read(months)
    assert {month: demand.trips.sum() for month, demand in found.items()} == {
        "2023-10": 28,
        "2024-10": 28,
    }
    assert "not in the bucket" in missing["2025-10"]
    assert not origin.simulated


@pytest.mark.parametrize("fault", ["cut", "busy", "garbage"])
def test_a_failed_download_is_retried(bucket, tmp_path, fault):
    bucket.faults = [fault]
    assert download("jc", ["2026-07"], tmp_path) == {}
    (file,) = tmp_path.iterdir()
    assert file.read_bytes() == bucket.files[file.name]
    assert (bucket.requests[-1][1] is not None) == (fault == "cut")


def test_a_download_that_keeps_failing_is_not_cached(bucket, tmp_path):
    bucket.faults = ["garbage"] * 10
    with pytest.raises(ConnectionError, match="damaged"):
        download("jc", ["2022-07"], tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_month_that_does_not_exist_names_those_on_offer(bucket, tmp_path):
    with pytest.raises(ValueError, match="has 2017-07, 2022-07, 2026-07"):
        download("jc", ["2025-07"], tmp_path)
    assert not list(tmp_path.iterdir())


def go_offline(monkeypatch):
    monkeypatch.setenv("GENROTDA_BUCKET_URL", "http://127.0.0.1:9")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["busy", "slow", "garbage", "hang up"])
def test_a_listing_that_hiccups_is_retried_and_never_leads_to_simulation(
    bucket, monkeypatch, fault
):
    monkeypatch.setattr(downloading, "TIMEOUT", (5, 0.25))
    bucket.listing_faults = [fault] * 6
    with pytest.raises(ConnectionError, match="keeps failing"):
        find_origin(Settings(system="jc"), ["2022-07"])
    bucket.listing_faults = [fault] * 2
    origin = find_origin(Settings(system="jc"), ["2022-07"])
    assert (origin.simulated, origin.missing) == (False, {})


@pytest.mark.slow
def test_six_marches_give_the_papers_task_or_an_error(bucket, monkeypatch):
    bucket.files = {
        f"JC-{year}03-citibike-tripdata.csv.zip": month_zip(f"{year}-03")
        for year in range(2021, 2027)
    }
    bucket.broken = ["JC-202603-citibike-tripdata.csv.zip"]
    with pytest.raises(ConnectionError, match=r"Cannot get 2026-03.*503"):
        Months(Settings())
    with monkeypatch.context() as for_now, pytest.raises(ConnectionError, match="2026-03"):
        go_offline(for_now)
        Months(Settings())
    bucket.broken = []
    months = Months(Settings())
    assert (months.main_name, len(months.pairs), months.simulated) == ("2025 → 2026", 9, False)


def test_offline_only_an_empty_cache_leads_to_simulation(bucket, tmp_path, monkeypatch):
    months = ["2022-07", "2023-07"]
    assert list(find_origin(Settings(system="jc"), months).missing) == ["2023-07"]
    go_offline(monkeypatch)
    as_before = find_origin(Settings(system="jc"), months)
    assert (as_before.simulated, list(as_before.missing)) == (False, ["2023-07"])
    with pytest.raises(BucketUnreachableError):
        download("jc", ["2022-07"], tmp_path / "empty")
    assert find_origin(Settings(system="jc"), ["2022-03"]).simulated


@pytest.mark.parametrize("spoil", [lambda b: b[:-200], lambda b: b[:100] + bytes(50) + b[150:]])
def test_a_damaged_download_is_fetched_again(bucket, tmp_path, spoil):
    download("jc", ["2022-07"], tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_bytes(spoil(file.read_bytes()))
    download("jc", ["2022-07"], tmp_path)
    assert file.read_bytes() == bucket.files[file.name]
