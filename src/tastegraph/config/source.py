"""Resolves the `data` key to the location, name and identity of the data source."""

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any, NotRequired, TypedDict
from urllib.parse import unquote, urlsplit

from tastegraph.config.schema import Config
from tastegraph.data.readers import discovery
from tastegraph.data.sources.urls import is_url, redact_url
from tastegraph.errors import InputError
from tastegraph.hashing.digests import compute_digest
from tastegraph.hashing.disk_cache import hash_file
from tastegraph.paths import PARSED_DATA_DIRECTORY

YELP_PAGE = "https://business.yelp.com/data/resources/open-dataset/"
YELP_URL = "https://business.yelp.com/external-assets/files/Yelp-JSON.zip"
YELP_SHA256 = "47dd6e4d279ac9d8734ddc30bfb3d78e571b9df4bb95923d7acf9a6ef3d8a4ab"
KEYWORD_REVIEW_COUNTS = {"demo": 230_000, "yelp": 7_000_000}  # by value of `data`
_SAMPLE_BYTES = 1 << 16


class DownloadSpec(TypedDict):
    """The parameters of the download job."""

    url: str
    checksum: str | None  # the expected SHA-256
    page: NotRequired[str]  # the web page that offers the file for manual download


class Source:
    """The data source of `config`.

    Attributes:
        location: The keyword, the redacted URL or the normalized path.
        content_digest: A digest of the file checksums, or of the URL or keyword.
        directory: Where the parsed tables are stored. Studies with equal data and reader options share it.
    """

    def __init__(self, config: Config) -> None:
        self.data = data = "yelp" if config.data == YELP_URL else config.data
        if not data.strip():
            raise InputError("data is empty. Set it to demo, yelp, a URL or a path.")
        self.checksum = _parse_checksum(config.checksum)
        self.download = self._build_download_spec(config) if data == "yelp" or is_url(data) else None
        self.path = None if self.download or data == "demo" else Path(data).expanduser()
        roles = discovery.find_source_files(self.path, config.reader_options["split"]) if self.path else {}
        self.files = sorted(roles, key=lambda file: (roles[file] or "", file))
        # An archive, or one file of JSON records, may contain businesses too.
        self.lacks_businesses = bool(roles) and all(
            role != discovery.BUSINESSES
            and discovery.get_extension(file.name) in discovery.TABLE_EXTENSIONS - discovery.JSON_EXTENSIONS
            for file, role in roles.items()
        )
        try:
            self.sha256 = list(map(hash_file, self.files))
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error
        self.name, self.location = get_source_name(config.data), redact_url(data)
        if self.path:
            is_in_project = self.path.resolve().is_relative_to(Path.cwd())
            self.location = (
                f"./{os.path.relpath(self.path.resolve())}" if is_in_project else str(self.path.resolve())
            )
        # The query string can select a file, so it is part of the identity. The password is not.
        self.content_digest = compute_digest(
            sorted(self.sha256) if self.path else [self.location, data.partition("?")[2]]
        )
        self.layout = [(roles[file], discovery.get_extension(file.name)) for file in self.files]
        identity = [self.content_digest, self.sha256, self.layout, self.checksum, config.reader_options]
        self.directory = PARSED_DATA_DIRECTORY / compute_digest(identity)[:12]

    def is_same_source(self, location: str, content_digest: str) -> bool:
        """Returns whether a study's recorded `location` or `content_digest` identifies this source.

        A local source at the same `location` matches even if its files have changed.
        """
        if self.path and location.startswith(("/", ".")) and Path(location).resolve() == self.path.resolve():
            return True
        return content_digest == self.content_digest

    @property
    def is_synthetic(self) -> bool:
        """Whether the data is known to be synthetic. Before parsing, only `demo` is."""
        return self.data == "demo" or self._read_record("summary.json").get("synthetic", False)

    def estimate_review_count(self) -> int:
        """Returns the exact review count if the data has been parsed, else an estimate from file sizes."""
        if review_count := self._read_record("summary.json").get("reviews") or KEYWORD_REVIEW_COUNTS.get(
            self.data
        ):
            return review_count
        files = self.files or [Path(self._read_record("download.json").get("path", ""))]
        return max(1, sum(_estimate_file_review_count(file) for file in files if file.is_file()))

    def _read_record(self, name: str) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError):
            return json.loads((self.directory / name).read_bytes())
        return {}

    def _build_download_spec(self, config: Config) -> DownloadSpec:
        if self.data != "yelp":
            return {"url": self.data, "checksum": self.checksum}
        if not config.accept_yelp_terms:
            raise InputError(
                f"Yelp's data comes under Yelp's terms of use. Read them at {YELP_PAGE}, and check whether "
                "you need Yelp's approval to publish findings, and when your right to use the data ends. "
                "The download is 4.3 GB. If you agree, set `accept_yelp_terms: true`.",
                overrides=[{"accept_yelp_terms": "true"}],
            )
        return {"url": YELP_URL, "checksum": self.checksum or YELP_SHA256, "page": YELP_PAGE}


def get_source_name(data: str) -> str:
    """Returns the stem of the path or URL `data`, which is the default study name."""
    if is_url(data):
        url = urlsplit(redact_url(data))
        return discovery.get_stem(unquote(url.path)) or url.hostname or "download"
    path = Path(data).expanduser()
    return discovery.get_stem((path.resolve() if path.name in ("", "..") else path).name)


def _parse_checksum(text: str | None) -> str | None:
    if text is None:
        return None
    checksum = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", checksum):
        raise InputError(f"checksum: {text!r} is not a SHA-256, which has 64 hexadecimal digits.")
    return checksum


def _estimate_file_review_count(file: Path) -> int:
    size, file_format = file.stat().st_size, discovery.get_extension(file.name)
    if file_format in (".parquet", ".pq"):
        return max(size // 400, min(size // 15, 10_000_000))
    if file_format not in discovery.TABLE_EXTENSIONS or file.suffix in discovery.COMPRESSION_EXTENSIONS:
        # A large archive has review text. A small one may have only ratings, which compress well.
        return max(size // 600, min(size // 20, 2_000_000))
    with file.open("rb") as stream:
        sample = stream.read(_SAMPLE_BYTES)
    record_count = sample.count(b'"user') if file_format in discovery.JSON_EXTENSIONS else sample.count(b"\n")
    return size * record_count // max(len(sample), 1)
