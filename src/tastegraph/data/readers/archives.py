"""Streams tables from nested zip, tar and compressed files, without extracting them to disk."""

import bz2
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

from isal import igzip, isal_zlib

from tastegraph.data.readers import discovery
from tastegraph.errors import InputError

MAX_ARCHIVE_DEPTH = 8  # the official download has three: zip, gzip, tar

# Called with a table's name for error messages, its role and its byte stream.
TableVisitor = Callable[[str, str, BinaryIO], None]

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_CORRUPTION_ERRORS: tuple[Any, ...] = (
    EOFError,
    OSError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
)


def visit_tables(
    stream: Any,
    name: str,
    role: str | None,
    selector: discovery.FileSelector,
    visitor: TableVisitor,
    depth: int = 0,
) -> None:
    """Calls `visitor` for each table in `stream`, recursing into containers.

    Containers are detected by their magic bytes, because Yelp's `.tar` is gzipped. Each is read to its end,
    so that its checksum is verified.

    Args:
        stream: A buffered binary stream that supports `peek`.
        name: The stream's path for error messages.
        role: The role of the file. If None, a table outside any archive is read as reviews.
        selector: Selects the members of each archive.
        visitor: The callback for each selected table.
        depth: The number of enclosing archive and compression layers.
    """
    if depth > MAX_ARCHIVE_DEPTH:
        raise InputError(
            f"{name}: archives are nested more than {MAX_ARCHIVE_DEPTH} levels deep. Extract it first."
        )
    try:
        prefix = stream.peek(512)[:512]
        decompress = next(
            (opener for magic, opener in _DECOMPRESSORS.items() if prefix.startswith(magic)), None
        )
        if decompress:
            with decompress(stream) as inner_stream:
                visit_tables(inner_stream, name, role, selector, visitor, depth + 1)
        elif prefix.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            _visit_zip(stream, name, selector, visitor, depth + 1)
        elif prefix[257:262] == b"ustar":
            _visit_tar(stream, name, selector, visitor, depth + 1)
        elif discovery.is_web_page(prefix):
            raise InputError(f"{name} is a web page, not data. Download the file again in a browser.")
        else:
            visitor(name, role or discovery.REVIEWS, stream)
        while stream.read(1 << 20):
            pass
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"{name} is truncated or corrupted ({error}). Copy or download it again.") from error


def _visit_zip(
    stream: BinaryIO, name: str, selector: discovery.FileSelector, visitor: TableVisitor, depth: int
) -> None:
    with zipfile.ZipFile(stream) as archive:
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        if "xl/workbook.xml" in names or "content.xml" in names:
            raise InputError(f"{name} is a workbook. Save its sheet as CSV UTF-8, and use that file.")
        for member, role in selector.select_files(names, name).items():
            try:
                inner_stream = archive.open(member)
            except RuntimeError as error:  # encrypted, or a compression method that zipfile lacks
                raise InputError(f"{name} cannot be opened ({error}). Extract it first.") from error
            with inner_stream:
                visit_tables(inner_stream, f"{name}/{member}", role, selector, visitor, depth)
    stream.seek(0, 2)


def _visit_tar(
    stream: BinaryIO, name: str, selector: discovery.FileSelector, visitor: TableVisitor, depth: int
) -> None:
    # Sequential access needs only forward seeks, and mode "r:" copies less than tarfile's stream mode.
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        # A given split needs all member names first. Otherwise read in a single pass: Yelp's tar is 9 GB.
        roles = None if selector.split is None else _select_tar_members(archive, stream, name, selector)
        for member in archive:
            table_name = discovery.get_table_name(member.name)
            role = discovery.infer_role(table_name) if roles is None else roles.get(member.name)
            is_archive = discovery.get_extension(member.name) in discovery.ARCHIVE_EXTENSIONS
            is_selected = (role or is_archive) if roles is None else member.name in roles
            if member.isfile() and is_selected and not discovery.is_hidden(member.name):
                visit_tables(
                    archive.extractfile(member), f"{name}/{member.name}", role, selector, visitor, depth
                )
        if roles is None:
            _select_tar_members(archive, stream, name, selector)  # called only for validation


def _select_tar_members(
    archive: tarfile.TarFile, stream: BinaryIO, name: str, selector: discovery.FileSelector
) -> discovery.FileRoles:
    names = [member.name for member in archive if member.isfile()]
    # tarfile treats a missing or invalid header as the end. The end-of-archive marker is two zero blocks.
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("the tar has no end-of-archive marker")
    return selector.select_files(names, name)
