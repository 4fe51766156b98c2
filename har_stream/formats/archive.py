"""The files of a folder or zip, read in blocks of whole lines, within limits."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from har_stream.errors import InputError

MAX_FILES = 20_000
MAX_LINE_BYTES = 1 << 16
MAX_EXPANSION = 200
"""A zip or gzip file may grow by this factor, plus EXPANSION_ALLOWANCE_BYTES. Recordings grow by 3 to 20."""
EXPANSION_ALLOWANCE_BYTES = 16 << 20

_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, UnicodeError)


class Member(NamedTuple):
    """A file on disk or in a zip."""

    path: Path | zipfile.Path
    name: PurePosixPath
    """Its path from the file, folder or zip that the user named, that one's name included."""

    @property
    def folder(self) -> Path | zipfile.Path:
        return cast(Path | zipfile.Path, self.path.parent)

    def beside(self, name: str) -> "Member | None":
        """The file at this path from the same folder, if there is one."""
        path = self.folder / name
        return Member(path, self.name.parent / name) if path.exists() and path.is_file() else None

    def blocks(self, size: int, skip_bytes: int = 0) -> Iterator[bytes]:
        """The content, un-gzipped if need be, in blocks of about `size` bytes that end with a line."""
        path = self.path
        packed_bytes = (
            path.stat().st_size if isinstance(path, Path) else path.root.getinfo(path.at).compress_size
        )
        try:
            with path.open("rb") as stored:
                gzipped = stored.read(2) == b"\x1f\x8b"
                stored.seek(0)
                file = cast(IO[bytes], gzip.GzipFile(fileobj=stored)) if gzipped else stored
                file.read(skip_bytes)
                rest = b""
                while block := file.read(size):
                    if gzipped:
                        _check_expansion(self.name, packed_bytes, file.tell())
                    end = len(block) if len(block) < size else _after_last_line(block, 0, size)
                    lines, rest = (
                        (rest + memoryview(block)[:end], block[end:]) if end else (b"", rest + block)
                    )
                    if len(rest) > MAX_LINE_BYTES or _has_long_line(lines):
                        raise InputError(
                            f"{self.name} has a line of over {MAX_LINE_BYTES} bytes. Expected a CSV table "
                            "with one sample a line; if the app offers several formats, export as CSV."
                        )
                    if lines:
                        yield lines
                if rest:
                    yield rest
        except _DAMAGE as error:
            raise InputError(f"{self.name} is damaged or cut short ({error}). Copy it again.") from error


def list_members(path: Path) -> list[Member]:
    """The file itself, the members of a zip, or all files below a folder with those of the zips in it."""
    if not path.is_dir() and not path.is_file():
        raise InputError(f"{path} is not a file or folder." if path.exists() else f"{path} does not exist.")
    top = PurePosixPath(path.resolve().name if path.is_dir() else path.name)
    found = _walk(path, top) if path.is_dir() else _unzip(path, top)
    members = list(islice(found, MAX_FILES + 1))
    if len(members) > MAX_FILES:
        raise InputError(f"{path} holds over {MAX_FILES} files. Name a folder that holds only recordings.")
    return sorted(members, key=lambda member: member.name)


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != ".")


def _walk(folder: Path, top: PurePosixPath) -> Iterator[Member]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        for path in (Path(parent, name) for name in files if not _is_hidden(name)):
            if path.is_file():
                yield from _unzip(path, top / path.relative_to(folder).as_posix())


def _unzip(path: Path, name: PurePosixPath) -> Iterator[Member]:
    """The members of `path` if it is a zip other than a spreadsheet, else the file itself."""
    with path.open("rb") as file:
        zipped = file.read(4) == b"PK\x03\x04"
    try:
        archive = zipfile.ZipFile(path) if zipped else None
    except _DAMAGE as error:
        raise InputError(f"{name} is a damaged or incomplete zip ({error}). Copy it again.") from error
    if archive is None or "[Content_Types].xml" in archive.namelist():
        yield Member(path, name)
        return
    entries = archive.infolist()
    _check_expansion(name, path.stat().st_size, sum(entry.file_size for entry in entries))
    if not all(map(_is_plain, entries)):
        raise InputError(
            f"{name} has a password, or unusual compression or paths. Unpack it and name the folder."
        )
    root = zipfile.Path(archive)
    for entry in entries:
        if not entry.is_dir() and not any(map(_is_hidden, entry.filename.split("/"))):
            yield Member(root / entry.filename, name / entry.filename.lstrip("/"))


def _is_plain(entry: zipfile.ZipInfo) -> bool:
    """Other compressions expand without bound in one read, and older Pythons hang on a path with "//"."""
    stored_or_deflated = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    return stored_or_deflated and not entry.flag_bits & 1 and "//" not in entry.filename


def _check_expansion(name: PurePosixPath, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > MAX_EXPANSION * packed_bytes + EXPANSION_ALLOWANCE_BYTES:
        raise InputError(
            f"{name} expands to over {MAX_EXPANSION} times its size, which recordings do not. "
            "If you trust it, unpack it first."
        )


def _after_last_line(text: bytes, start: int, end: int) -> int:
    """The position after the last line end between `start` and `end`; 0 if there is none."""
    newline = text.rfind(b"\n", start, end)
    return max(newline, text.rfind(b"\r", max(newline, start), end)) + 1


def _has_long_line(lines: bytes) -> bool:
    start = 0
    while (end := start + MAX_LINE_BYTES + 1) <= len(lines):
        if not (start := _after_last_line(lines, start, end)):
            return True
    return False
