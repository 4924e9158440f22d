"""From paths, globs, directories and file objects to the files that they stand for, and to their bytes."""

import glob
import lzma
import os
import re
import shutil
import weakref
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from covary.errors import DataError
from covary.files.options import MissingFileError, Options
from covary.files.temporary import TemporaryFile

COMPRESSIONS = {
    (b"\x1f\x8b",): "gzip",
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): "bz2",
    (b"\x28\xb5\x2f\xfd",): "zstd",
    (b"\x04\x22\x4d\x18",): "lz4",
    (b"\xfd7zXZ\x00",): "xz",
    (b"PK\x03\x04",): "zip",
}
FORMATS: Mapping[tuple[bytes, ...], str] = {
    (b"PAR1\x15", b"PAR1\x19"): "parquet",
    (b"ARROW1\x00",): "arrow",
    (b"\xff\xff\xff\xff",): "arrow stream",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "workbook",
}
BINARY_SUFFIXES = {".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc", ".xlsx", ".xlsm", ".xlsb", ".ods"}
WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
# Hidden files, Excel's locks, and what Spark and Dask leave beside their data.
NOT_DATA = re.compile(r"\..*|~\$.*|_(SUCCESS|(common_|spark_)?metadata|temporary|committed_.*|started_.*)|__MACOSX")
ARCHIVE_ERRORS = (lzma.LZMAError, zipfile.BadZipFile, zlib.error)
LONGEST_PATH = 4096
NULL_KEYS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


class _Copy(TemporaryFile):
    """A stream's bytes, copied to disk so that they can be read again."""

    def __init__(self, stream: Any) -> None:
        super().__init__()
        with open(self.path, "wb") as copy:
            shutil.copyfileobj(stream, copy)


_copies: weakref.WeakKeyDictionary[Options, dict[str, _Copy]] = weakref.WeakKeyDictionary()


@dataclass
class Entry:
    """One file. Its format and compression are told by its first bytes."""

    name: str
    path: str
    keys: dict[str, str] = field(default_factory=dict)  # from directories named key=value
    copy: _Copy | None = None
    compression: str | None = None
    format: str = "text"

    def __post_init__(self) -> None:
        with self.reading():
            self.compression = _recognise(start := self._start(), COMPRESSIONS)
            if self.compression == "zip":
                with zipfile.ZipFile(self.path) as archive:
                    self.compression = None if WORKBOOK_PARTS & set(archive.namelist()) else "zip"
            self.format = _recognise(self._start() if self.compression else start, FORMATS) or "text"
            if self.format == "text" and (suffix := os.path.splitext(self.name)[1].lower()) in BINARY_SUFFIXES:
                raise DataError(f"{self.name} is corrupt, or is not a {suffix} file: it does not start as one does.")
            if self.compression and self.format not in ("text", "arrow stream"):  # these are read out of order
                with self.open() as stream:
                    self.copy = _Copy(stream)
                self.path = self.copy.path
                self.compression = None

    def _start(self) -> bytes:
        with self.open() as stream:
            if not (start := stream.read(8)):
                raise DataError(f"{self.name} is empty.")
        return bytes(start)

    def open(self) -> Any:
        """The bytes, decompressed."""
        if self.compression is None:
            return open(self.path, "rb")
        if self.compression == "xz":
            return lzma.open(self.path)
        if self.compression == "zip":
            with zipfile.ZipFile(self.path) as archive:
                names = [name for name in archive.namelist() if not name.endswith("/") and _is_data(name)]
                if len(names) != 1:
                    raise DataError(f"{self.name} is an archive of {len(names)} files. Unpack it first.")
                return archive.open(names[0])
        return pa.input_stream(pa.OSFile(os.fsencode(self.path)), compression=self.compression)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Names this file in whatever a library raises about its bytes."""
        try:
            yield
        except FileNotFoundError as error:
            raise MissingFileError(f"There is no file {self.name}.") from error
        except PermissionError as error:
            raise DataError(f"There is no permission to read {self.name}.") from error
        except Exception as error:
            is_arrows = type(error).__module__.startswith("pyarrow")
            if not (is_arrows or isinstance(error, (OSError, EOFError, UnicodeError, RuntimeError, *ARCHIVE_ERRORS))):
                raise
            raise DataError(
                f"{self.name} cannot be read, and may be corrupt or cut short: {str(error).strip()}"
            ) from error


def _recognise(start: bytes, signatures: Mapping[tuple[bytes, ...], str]) -> str | None:
    return next((kind for signature, kind in signatures.items() if start.startswith(signature)), None)


def entries_of(file: Options, wanted: Collection[str]) -> list[Entry]:
    if hasattr(file.path, "read"):
        name = getattr(file.path, "name", None)
        name = "standard input" if name == "<stdin>" else name if isinstance(name, str) else "the file object"
        return [_copied(file, name, file.path)]
    given = file.path if isinstance(file.path, list | tuple) else [file.path]
    entries = []
    for text in map(os.fsdecode, given):
        root, paths = _expand(text)
        # The keys of directories that were named outright are columns only on request.
        asked = {key: value for key, value in _keys(root).items() if key in wanted}
        for path in paths:
            if os.path.isfile(path) or not os.path.exists(path):
                keys = asked | _keys(os.path.dirname(path).removeprefix(root))
                entries.append(Entry(path, path if os.path.isabs(path) else os.path.join(os.getcwd(), path), keys))
            elif Path(path).is_fifo():
                entries.append(_copied(file, path, Path(path)))
            else:
                raise DataError(f"{path} is neither a file nor a pipe.")
    return entries


def _copied(file: Options, name: str, source: Any) -> Entry:
    """What can be read only once is copied to disk, once for each `File`."""
    copies = _copies.setdefault(file, {})
    if name not in copies:
        try:
            if isinstance(source, Path):
                with source.open("rb") as stream:
                    copies[name] = _Copy(stream)
            else:
                copies[name] = _Copy(source)
        except (OSError, ValueError, EOFError) as error:
            raise DataError(f"{name} cannot be read: {error}") from error
    return Entry(name, copies[name].path, copy=copies[name])


def _expand(text: str) -> tuple[str, list[str]]:
    """The directory that the path names outright, and the files under it that the rest matches."""
    if re.match(r"[A-Za-z][\w+.-]+://", text):
        raise DataError(
            f"{text} is a URL, and covary reads only local files. Download it, or pass an open file as `cv.File(file)`."
        )
    if not text or len(text) > LONGEST_PATH or re.search(r"[\0\n]", text):
        raise MissingFileError(f"The data is the text {text[:40]!r}, which is not the path of a file.")
    path = Path(os.path.expanduser(text))
    if os.path.isfile(path):
        return os.path.dirname(path), [str(path)]
    root = next(part for part in (path, *path.parents) if os.path.exists(part))
    pattern = str(path.relative_to(root))
    if root == path:
        matches = [path]
    elif re.search(r"[*?[]", pattern):
        matches = [root / match for match in glob.glob(pattern, root_dir=root, recursive=True) if _is_data(match)]
    else:
        raise MissingFileError(f"There is no file {text}.")
    if not (found := {file for match in matches for file in _walk(str(match))}):
        raise MissingFileError(f"The directory {text} holds no files." if root == path else f"No file matches {text}.")
    return str(root) if root.parts else "", sorted(found, key=lambda file: file.split(os.sep))


def _walk(path: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename} cannot be listed: {error.strerror}.") from error

    if not os.path.isdir(path):
        return [path]
    found = []
    for directory, children, names in os.walk(path, onerror=refuse, followlinks=True):
        if "_delta_log" in children:
            raise DataError(f"{directory} is a Delta table, which keeps deleted rows. Pass `polars.scan_delta(path)`.")
        children[:] = filter(_is_data, children)
        found += [os.path.join(directory, name).removeprefix(f".{os.sep}") for name in filter(_is_data, names)]
    return found


def _is_data(path: str) -> bool:
    return not any(map(NOT_DATA.fullmatch, path.replace(os.sep, "/").split("/")))


def _keys(directory: str) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in directory.split(os.sep) if "=" in name[1:])
    return {unquote(key): "" if value in NULL_KEYS else unquote(value) for key, value in pairs}
