"""Zip archives, whose stored members are views of the file and whose others inflate in bounds."""

from __future__ import annotations

import contextlib
import struct
import zipfile
import zlib
from collections.abc import Iterator

import numpy as np

from pi._checkpoint import limits
from pi._checkpoint.source import Bytes, Cursor, Unreadable, take

MEMBER_MAGIC = b"PK\x03\x04"
EMPTY_MAGIC = b"PK\x05\x06"

# A member's magic, then the lengths of the name and the extra field that precede its content.
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED = 0x1
_BEST_DEFLATE_RATIO = 1032
_CHUNK_BYTES = 4 << 20
_ZIPFILE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    NotImplementedError,
    OSError,
    OverflowError,
    ValueError,
)


class Archive:
    """The files of a zip archive. `members` leaves out folders and the litter of macOS."""

    def __init__(self, data: Bytes) -> None:
        self._data = data
        with _reading("its list of members"):
            self._zip = zipfile.ZipFile(Cursor(data))
        self.members: dict[str, zipfile.ZipInfo] = {}
        for member in self._zip.infolist():
            if member.filename in self.members:
                raise Unreadable(f"it is inconsistent: it has two members {member.filename!r}")
            if not (member.filename.endswith("/") or member.filename.startswith("__MACOSX/")):
                self.members[member.filename] = member
        if sum(member.compress_size for member in self.members.values()) > len(data):
            raise Unreadable("it is inconsistent: its members claim more bytes than it has")
        inflated = sum(self.size(name) for name in self.members if self.is_compressed(name))
        if inflated > limits.INFLATED_BYTES:
            raise Unreadable(
                f"it inflates to {inflated:,} bytes, over the limit of {limits.INFLATED_BYTES:,} "
                "(half of this machine's memory). Save it uncompressed, so that it can be mapped"
            )

    def size(self, name: str) -> int:
        if name not in self.members:
            raise Unreadable(f"it is incomplete: it has no member {name!r}")
        return self.members[name].file_size

    def is_compressed(self, name: str) -> bool:
        return self.members[name].compress_type != zipfile.ZIP_STORED

    def read(self, name: str, at_most: int | None = None) -> Bytes:
        """A member's content, or its start."""
        size = self.size(name) if at_most is None else min(self.size(name), at_most)
        member, what = self.members[name], f"member {name!r}"
        if member.flag_bits & _ENCRYPTED:
            raise Unreadable(f"{what} is encrypted")
        if self.is_compressed(name):
            return self._inflate(member, size, what)
        header = take(self._data, member.header_offset, _LOCAL_HEADER.size, what)
        magic, name_length, extra_length = _LOCAL_HEADER.unpack(header.data)
        start = member.header_offset + len(header)
        local_name = take(self._data, start, name_length, what).tobytes()
        if (
            magic != MEMBER_MAGIC
            or member.file_size != member.compress_size
            or member.orig_filename not in (local_name.decode(errors="ignore"), _dos(local_name))
        ):
            raise Unreadable(f"it is damaged: {what} does not match the list of members")
        return take(self._data, start + name_length + extra_length, size, what)

    def read_verified(self, name: str) -> Bytes:
        """A small member's content, checked against its checksum where the writer left one."""
        content = self.read(name)
        if self.members[name].CRC not in (0, zlib.crc32(content.data)):
            raise Unreadable(f"it is damaged: member {name!r} does not match its checksum")
        return content

    def _inflate(self, member: zipfile.ZipInfo, size: int, what: str) -> Bytes:
        if member.compress_type != zipfile.ZIP_DEFLATED:
            raise Unreadable(f"{what} is compressed by a method other than deflate")
        if member.file_size > member.compress_size * _BEST_DEFLATE_RATIO:
            raise Unreadable(f"it is damaged: {what} claims more bytes than it can inflate to")
        content = np.empty(size, np.uint8)
        with _reading(what), self._zip.open(member) as stream:
            for start in range(0, size, _CHUNK_BYTES):
                chunk = content[start : start + _CHUNK_BYTES]
                inflated = stream.read(len(chunk))
                if len(inflated) < len(chunk):
                    raise EOFError("it ends early")
                chunk[:] = np.frombuffer(inflated, np.uint8)
        return content


def _dos(name: bytes) -> str:
    """A name in the encoding that zip uses unless it is told otherwise."""
    return name.decode("cp437")


@contextlib.contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except _ZIPFILE_ERRORS as error:
        raise Unreadable(
            f"it is a truncated or damaged zip archive: {what} cannot be read ({error}). "
            "Download or copy it again"
        ) from None
