"""Resumable HTTP downloads into a cache directory."""

import fcntl
import gzip
import hashlib
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
import urllib3
from platformdirs import user_cache_path
from tqdm import tqdm

from tastegraph.data.readers.discovery import is_web_page
from tastegraph.data.sources.urls import redact_url
from tastegraph.errors import InputError
from tastegraph.hashing.checksums import compute_sha256

MAX_ATTEMPTS = 5  # consecutive attempts without progress
TIMEOUT_SECONDS = 60
MAX_RETRY_AFTER_SECONDS = 600
USER_AGENT = f"tastegraph ({requests.utils.default_user_agent()})"
_RETRYABLE_STATUS_CODES = {408, 425, 429, 500, 502, 503, 504}
_CHUNK_BYTES = 1 << 16
# By Content-Encoding. urllib3's gzip and deflate decoders accept a truncated stream, so they are not used.
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    **dict.fromkeys(("gzip", "x-gzip"), partial(zlib.decompressobj, 16 + zlib.MAX_WBITS)),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
}


class _RetryableError(Exception):
    """A transient failure. `retry_after_seconds` is the delay that the server requested."""

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


def get_cache_directory() -> Path:
    """Returns the download directory, under TASTEGRAPH_CACHE or else the user's cache directory."""
    return (
        Path(os.environ.get("TASTEGRAPH_CACHE") or user_cache_path("tastegraph")).expanduser() / "downloads"
    )


def download_file(
    url: str, checksum: str | None = None, landing_page_url: str | None = None, backoff_seconds: float = 1.0
) -> Path:
    """Downloads `url` unless it is cached, and returns the path of the cached file.

    Args:
        url: An HTTP or HTTPS URL. Error messages show it without credentials and query.
        checksum: The expected SHA-256, in hexadecimal. None skips the verification.
        landing_page_url: The page that error messages suggest for a manual download; by default `url`.
        backoff_seconds: The delay before the first retry. It doubles after each attempt without progress.

    Raises:
        InputError: If the download fails, the cache is not writable, or the checksum differs.
    """
    redacted_url = redact_url(url)
    file_name = re.sub(
        r"[^\w.-]", "_", PurePosixPath(unquote(urlsplit(redacted_url).path)).name, flags=re.ASCII
    )
    directory = get_cache_directory().absolute() / hashlib.sha256(url.encode()).hexdigest()[:16]
    path = directory / (file_name.lstrip(".")[-100:] or "data")
    manual_download_hint = (
        f"Download it in a browser from {landing_page_url or redacted_url}, then set `data` to the file."
    )
    try:
        with _lock_download_directory(directory) as staging_directory:
            if path.exists() and (checksum is None or compute_sha256(path) == checksum):
                return path
            _download_with_retries(url, staging_directory / ".part", path, backoff_seconds)
    except (ValueError, requests.RequestException) as error:  # not chained: the libraries quote the URL
        raise InputError(
            f"{redacted_url} could not be downloaded: {_describe_error(error)}. {manual_download_hint}"
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write the download to {directory}: {error.strerror}. "
            "Set the environment variable TASTEGRAPH_CACHE to a writable directory."
        ) from None
    if checksum is not None and (actual_checksum := compute_sha256(path)) != checksum:
        raise InputError(
            f"{redacted_url} has the checksum {actual_checksum}, not {checksum}: the file has changed "
            "or is corrupt. "
            f"{manual_download_hint} The downloaded file is kept at {path}."
        )
    return path


@contextmanager
def _lock_download_directory(directory: Path) -> Iterator[Path]:
    """Yields a directory for the partial file that no other process writes to.

    It is `directory` under an exclusive lock, or a temporary subdirectory if locking is unsupported.
    """
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / ".lock").open("w") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
        except OSError:  # some cluster file systems have no locks
            with TemporaryDirectory(prefix=".", dir=directory) as private_directory:
                yield Path(private_directory)
        else:
            yield directory


def _download_with_retries(url: str, partial_path: Path, destination: Path, backoff_seconds: float) -> None:
    """Downloads `url` to `partial_path` with exponential backoff, then renames it to `destination`."""
    partial_path.touch()
    max_size, failure_count = 0, 0
    while True:
        try:
            _resume_download(url, partial_path, destination.name)
            partial_path.replace(destination)
            return
        except (
            _RetryableError,
            requests.ConnectionError,
            requests.Timeout,
            urllib3.exceptions.HTTPError,
        ) as error:
            size, retry_after_seconds = partial_path.stat().st_size, getattr(error, "retry_after_seconds", 0)
            failure_count = 1 if size > max_size else failure_count + 1
            max_size = max(max_size, size)
            if retry_after_seconds > MAX_RETRY_AFTER_SECONDS:
                raise InputError(
                    f"{error}, with a Retry-After of {retry_after_seconds / 60:.0f} minutes"
                ) from None
            if failure_count == MAX_ATTEMPTS:
                can_resume = (
                    size and _read_saved_validator(partial_path) and partial_path.parent == destination.parent
                )
                resume_hint = f"; the next run resumes from {size:,} bytes" if can_resume else ""
                raise InputError(
                    f"{MAX_ATTEMPTS} attempts failed ({_describe_error(error)}){resume_hint}"
                ) from None
            time.sleep(max(retry_after_seconds, backoff_seconds * 2 ** (failure_count - 1)))


def _resume_download(url: str, partial_path: Path, file_name: str) -> None:
    """Appends the remaining bytes of `url` to `partial_path`, or restarts if the validator has changed."""
    saved_validator = _read_saved_validator(partial_path)
    offset = partial_path.stat().st_size if saved_validator else 0
    headers = {"Accept-Encoding": "identity", "User-Agent": USER_AGENT}
    if offset:
        headers |= {"Range": f"bytes={offset}-", "If-Range": saved_validator}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        status = f"the server returned {response.status_code} {response.reason}"
        if response.status_code in _RETRYABLE_STATUS_CODES:
            raise _RetryableError(status, _parse_retry_after(response))
        if response.status_code not in (200, 206, 416):
            raise InputError(status)
        encoding, validator = _get_encoding(response, file_name), _get_validator(response)
        content_length = response.headers.get("Content-Length", "")
        total_bytes = int(content_length) if content_length.isdigit() and not encoding else None
        if response.status_code == 200:
            offset = 0
        else:
            content_range, is_same_version = (
                response.headers.get("Content-Range", ""),
                validator in ("", saved_validator),
            )
            if offset and is_same_version and content_range == f"bytes */{offset}":  # already complete
                return
            range_match = re.fullmatch(rf"bytes {offset}-\d+/(\d+)", content_range)
            if not range_match or not is_same_version or encoding:
                partial_path.write_bytes(b"")
                raise _RetryableError("the server could not resume")
            total_bytes = int(range_match[1])

        chunks = _read_chunks(response)
        chunks = _decode_chunks(chunks, encoding) if encoding else chunks
        first_chunk = next(filter(None, chunks), b"")
        if not offset and is_web_page(first_chunk):
            raise InputError("the server sent a web page instead of the file")
        with (
            partial_path.open("ab" if offset else "wb") as output,
            tqdm(
                desc=file_name, total=total_bytes, initial=offset, unit="B", unit_scale=True, mininterval=1
            ) as progress,
        ):
            if not offset:
                # Ranges count encoded bytes, and RFC 9110 allows no If-Range where the ETag is weak.
                is_resumable = not encoding and not validator.startswith("W/")
                partial_path.with_name(".version").write_text(validator if is_resumable else "", "utf-8")
            for chunk in chain([first_chunk], chunks):
                progress.update(output.write(chunk))
    if total_bytes is not None and partial_path.stat().st_size < total_bytes:
        raise _RetryableError("the response body is incomplete")
    if total_bytes is None and _is_truncated_gzip(partial_path):
        raise _RetryableError("the gzip file is truncated")


def _read_chunks(response: requests.Response) -> Iterator[bytes]:
    """Yields the raw body. The first chunk is small, so that an early disconnect still saves some bytes."""
    size = 512
    while chunk := response.raw.read(size, decode_content=False):
        yield chunk
        size = _CHUNK_BYTES


def _decode_chunks(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Yields the decompressed `chunks`. Raises `_RetryableError` if the stream is corrupt or truncated."""
    decompressor = _DECOMPRESSORS[encoding]()
    try:
        for chunk in chunks:
            while chunk:
                if decompressor.eof:  # the next member of a concatenated stream
                    decompressor = _DECOMPRESSORS[encoding]()
                yield decompressor.decompress(chunk)
                chunk = decompressor.unused_data
    except (zlib.error, zstd.ZstdError) as error:
        raise _RetryableError(f"the {encoding} stream is corrupt") from error
    if not decompressor.eof:
        raise _RetryableError(f"the {encoding} stream is truncated")


def _is_truncated_gzip(path: Path) -> bool:
    """Returns whether `path` is gzip without its trailer: the only check without a Content-Length."""
    try:
        with suppress(gzip.BadGzipFile, zlib.error), gzip.open(path) as stream:
            while stream.read(_CHUNK_BYTES):
                pass
    except EOFError:
        return True
    return False


def _read_saved_validator(partial_path: Path) -> str:
    """Returns the validator saved with `partial_path`, or an empty string if it cannot be resumed."""
    path = partial_path.with_name(".version")
    return path.read_text("utf-8") if path.exists() else ""


def _get_validator(response: requests.Response) -> str:
    """Returns the ETag, or Last-Modified if there is none, or an empty string."""
    return response.headers.get("ETag") or response.headers.get("Last-Modified", "")


def _get_encoding(response: requests.Response, file_name: str) -> str | None:
    """Returns the Content-Encoding to decode. Some servers label a .gz file itself as gzip-encoded."""
    encoding = response.headers.get("Content-Encoding", "").lower()
    if encoding in ("", "identity") or ("gzip" in encoding and file_name.endswith((".gz", ".tgz"))):
        return None
    if encoding not in _DECOMPRESSORS:
        raise InputError(f"the response has the unsupported Content-Encoding {encoding!r}")
    return encoding


def _parse_retry_after(response: requests.Response) -> float:
    """Returns the Retry-After header in seconds, or 0 if it is missing or invalid."""
    with suppress(urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0


def _describe_error(error: BaseException) -> str:
    """Returns the root cause of `error`. Library messages are not used: they quote the URL's credentials."""
    if isinstance(error, InputError | _RetryableError):
        return str(error)
    while error.__context__:
        error = error.__context__
    return getattr(error, "strerror", None) or type(error).__name__
