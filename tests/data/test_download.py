import errno
import gzip
import hashlib
import random
import threading
import traceback
import zlib
from compression import zstd
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tastegraph.data.sources.download import MAX_ATTEMPTS, download_file
from tastegraph.data.sources.urls import redact_url
from tastegraph.errors import InputError

CONTENT = random.Random(0).randbytes(300_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
LAST_MODIFIED = "Mon, 01 Jan 2024 00:00:00 GMT"


class ScriptedHandler(BaseHTTPRequestHandler):
    """Applies one step of `server.script` per request, and then responds normally.

    A step is an HTTP status code, "truncate" (a partial body) or "drop" (no response).
    """

    def do_GET(self):
        server = self.server
        step = server.script.pop(0) if server.script else None
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.range_starts.append(start)
        server.user_agent = self.headers["User-Agent"]
        if step == "drop":
            return
        etag = f'"{hashlib.sha256(server.content).hexdigest()}"'
        if not server.supports_ranges or self.headers.get("If-Range", etag) not in (etag, LAST_MODIFIED):
            start = 0
        if isinstance(step, int) or start >= len(server.content):
            self.send_response(step or 416)
            if not step:
                self.send_header("Content-Range", f"bytes */{len(server.content)}")
            self.end_headers()
            return
        body = server.content[start:]
        self.send_response(206 if start else 200)
        if server.sends_length:
            self.send_header("Content-Length", str(len(body)))
        if server.sends_etag:
            self.send_header("ETag", server.etag_prefix + etag)
        if start:
            self.send_header(
                "Content-Range", f"bytes {start}-{len(server.content) - 1}/{len(server.content)}"
            )
        self.end_headers()
        self.wfile.write(body[:40_000] if step == "truncate" else body)

    def end_headers(self):
        for name, value in self.server.extra_headers.items():
            self.send_header(name, value)
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TASTEGRAPH_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), ScriptedHandler) as server:
        server.content, server.script, server.range_starts, server.supports_ranges = CONTENT, [], [], True
        server.sends_etag, server.extra_headers = True, {}
        server.sends_length, server.etag_prefix = True, ""
        server.url = f"http://127.0.0.1:{server.server_port}/files/My%20Data.zip?key=1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def download_from_server(server, checksum=SHA256):
    return download_file(server.url, checksum, backoff_seconds=0)


def test_download_is_cached_and_shows_progress(server, tmp_path, capsys):
    path = download_from_server(server)
    assert (path.read_bytes(), path.name) == (CONTENT, "My_Data.zip")
    assert path.is_relative_to(tmp_path)
    assert "100%" in capsys.readouterr().err
    assert download_from_server(server) == download_from_server(server, None) == path
    assert server.range_starts == [0]


def test_truncated_responses_resume_while_progressing(server):
    server.script = ["truncate", 503, *["truncate"] * MAX_ATTEMPTS]
    assert download_from_server(server).read_bytes() == CONTENT
    assert server.range_starts == [0, 40_000, *range(40_000, 240_001, 40_000)]


def test_download_restarts_without_range_support(server):
    server.script, server.supports_ranges = ["truncate", "truncate"], False
    assert download_from_server(server, None).read_bytes() == CONTENT
    assert server.range_starts == [0, 40_000, 40_000]


def test_download_fails_after_max_attempts_without_progress(server):
    server.script, server.supports_ranges = ["truncate"] * 100, False
    with pytest.raises(InputError, match=f"{MAX_ATTEMPTS} attempts failed"):
        download_from_server(server)


@pytest.mark.parametrize("content", [CONTENT, CONTENT[::-1], b"short"], ids=["same", "changed", "shorter"])
def test_next_run_resumes_only_unchanged_file(server, content):
    server.script = ["truncate", *[503] * (MAX_ATTEMPTS - 1)]
    with pytest.raises(InputError, match=r"503.*resumes from 40,000 bytes.*set `data`"):
        download_from_server(server, None)
    server.content = content
    assert download_from_server(server, None).read_bytes() == content
    assert server.range_starts[-1] == 40_000


def test_status_416_restarts_download(server):
    server.script = ["truncate", 416]
    assert download_from_server(server).read_bytes() == CONTENT
    assert server.range_starts == [0, 40_000, 0]


def test_status_403_is_not_retried(server):
    server.script = [403]
    with pytest.raises(InputError, match=r"403 Forbidden.*in a browser.*set `data`"):
        download_from_server(server)
    assert len(server.range_starts) == 1


def test_html_response_is_not_cached(server):
    server.content = b"\n<!DOCTYPE html><title>Are you a robot?</title>"
    with pytest.raises(InputError, match=r"a web page.*set `data`"):
        download_from_server(server, None)
    server.content = CONTENT
    assert download_from_server(server, None).read_bytes() == CONTENT


def test_checksum_mismatch_raises_and_keeps_file(server, tmp_path):
    server.content = b"newer"
    with pytest.raises(InputError, match=rf"not {SHA256}.*set `data`.*kept at"):
        download_from_server(server)
    assert [path.read_bytes() for path in tmp_path.rglob("*.zip")] == [b"newer"]
    server.content = CONTENT
    assert download_from_server(server).read_bytes() == CONTENT


def test_download_restarts_without_validator(server):
    server.script, server.sends_etag = ["truncate", *[503] * (MAX_ATTEMPTS - 1)], False
    with pytest.raises(InputError) as error_info:
        download_from_server(server, None)
    assert "resumes" not in str(error_info.value)
    server.content = CONTENT[::-1]
    assert download_from_server(server, None).read_bytes() == CONTENT[::-1]


def test_complete_partial_file_is_not_downloaded_again(server):
    path = download_from_server(server)
    path.rename(path.with_name(".part"))
    assert download_from_server(server).read_bytes() == CONTENT
    assert server.range_starts == [0, len(CONTENT)]


def test_retry_after_header_sets_delay(server, monkeypatch):
    delays = []
    monkeypatch.setattr("tastegraph.data.sources.download.time.sleep", delays.append)
    server.script, server.extra_headers = [429], {"Retry-After": "7200"}
    with pytest.raises(InputError, match="Retry-After of 120 minutes"):
        download_from_server(server)
    server.script, server.extra_headers = [429], {"Retry-After": "30"}
    assert download_from_server(server).read_bytes() == CONTENT
    assert delays == [30]


def test_unrequested_content_encoding_is_handled(server):
    server.content, server.extra_headers = gzip.compress(CONTENT), {"Content-Encoding": "gzip"}
    server.script = ["truncate"]
    assert download_from_server(server).read_bytes() == CONTENT
    server.url = server.url.replace(".zip", ".csv.gz")
    assert download_from_server(server, None).read_bytes() == server.content
    server.url, server.extra_headers = f"{server.url}2", {"Content-Encoding": "secret"}
    with pytest.raises(InputError, match="unsupported Content-Encoding"):
        download_from_server(server)


@pytest.mark.parametrize(
    ("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd.compress)]
)
def test_truncated_encoded_body_without_length_is_not_cached(server, encoding, compress):
    server.content, server.extra_headers = compress(CONTENT), {"Content-Encoding": encoding}
    server.script, server.sends_length = ["truncate"] * (MAX_ATTEMPTS + 1), False
    with pytest.raises(InputError, match=f"the {encoding} stream is truncated"):
        download_from_server(server, None)
    assert download_from_server(server, None).read_bytes() == CONTENT


def test_concatenated_gzip_members_are_decoded(server):
    server.content = gzip.compress(CONTENT[:1000]) + gzip.compress(CONTENT[1000:])
    server.extra_headers = {"Content-Encoding": "gzip"}
    assert download_from_server(server, None).read_bytes() == CONTENT


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "gzip"}])
def test_truncated_gzip_file_without_length_is_resumed(server, headers):
    server.content, server.extra_headers = gzip.compress(CONTENT), headers
    server.url = server.url.replace(".zip", ".csv.gz")
    server.script, server.sends_length = ["truncate"], False
    assert download_from_server(server, None).read_bytes() == server.content
    assert server.range_starts == [0, 40_000]


@pytest.mark.parametrize("had_etag", [True, False])
def test_changed_weak_etag_restarts_despite_unchanged_last_modified(server, had_etag):
    server.etag_prefix, server.extra_headers = "W/", {"Last-Modified": LAST_MODIFIED}
    server.script, server.sends_etag = ["truncate", *[503] * (MAX_ATTEMPTS - 1)], had_etag
    with pytest.raises(InputError, match="503"):
        download_from_server(server, None)
    server.content, server.sends_etag = CONTENT[::-1], True
    assert download_from_server(server, None).read_bytes() == CONTENT[::-1]


def test_last_modified_resumes_without_etag(server):
    server.script, server.sends_etag, server.extra_headers = (
        ["truncate"],
        False,
        {"Last-Modified": LAST_MODIFIED},
    )
    assert download_from_server(server, None).read_bytes() == CONTENT
    assert server.range_starts == [0, 40_000]


def test_download_succeeds_without_file_locks(server, monkeypatch):
    def raise_not_implemented(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", raise_not_implemented)
    server.script = ["truncate"]
    assert download_from_server(server).read_bytes() == CONTENT


def test_unwritable_cache_error_suggests_environment_variable(server, tmp_path, monkeypatch):
    (tmp_path / "downloads").touch()
    with pytest.raises(InputError, match="TASTEGRAPH_CACHE"):
        download_from_server(server)
    monkeypatch.setenv("TASTEGRAPH_CACHE", str(tmp_path / "other"))
    assert download_from_server(server).read_bytes() == CONTENT


def test_user_agent_names_project(server):
    download_from_server(server)
    assert server.user_agent.startswith("tastegraph ")


@pytest.mark.parametrize(
    "script", [[403], ["drop"] * MAX_ATTEMPTS, []], ids=["forbidden", "dropped", "checksum"]
)
def test_errors_omit_credentials(server, script):
    server.script, server.url = script, server.url.replace("//", "//ann:hunter2@") + "&token=hunter3"
    with pytest.raises(InputError, match=r"^http://127\.0\.0\.1") as error_info:
        download_from_server(server, "0" * 64)
    assert "hunter" not in "".join(traceback.format_exception(error_info.value, limit=0))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://ann:p@ss@example.org:8080/a.zip?key=1#b", "https://example.org:8080/a.zip"),
        ("https://ann:p/s?s@example.org/a.zip", "https://example.org/a.zip"),
        ("https://token@example.org/a.zip", "https://example.org/a.zip"),
        ("https://example.org:8080/a@2.zip", "https://example.org:8080/a@2.zip"),
        ("data/what?.csv", "data/what?.csv"),
    ],
)
def test_redact_url_removes_credentials_query_and_fragment(url, expected):
    assert redact_url(url) == expected
