"""Reading zip archives that may be damaged or hostile."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rlxray._internal.errors import InputError, blaming

MAX_MEMBERS = 100_000
MAX_UNPACKED_BYTES = 4 << 30
MAX_RATIO, RATIO_FROM_BYTES = 200, 64 << 20
"""Weights barely compress, so a large archive that packs tighter than this is a bomb."""


@contextmanager
def open_archive(source: Path | IO[bytes], name: str) -> Iterator[zipfile.ZipFile]:
    """Refuses an archive past the limits from its directory alone, before unpacking anything."""
    with (
        blaming(f"{name} is cut off or damaged", "Copy or download it again."),
        zipfile.ZipFile(source) as archive,
    ):
        members = archive.infolist()
        if members and min(member.header_offset for member in members) > 0:
            # Its own directory is gone, and that of an archive inside it was found instead.
            raise InputError(f"{name} is cut off: its end is missing. Copy or download it again.")
        unpacked = sum(member.file_size for member in members)
        packed = sum(member.compress_size for member in members)
        if len(members) > MAX_MEMBERS:
            raise InputError(f"{name} holds over {MAX_MEMBERS:,} files, which is the limit.")
        if unpacked > min(MAX_UNPACKED_BYTES, max(RATIO_FROM_BYTES, MAX_RATIO * packed)):
            raise InputError(
                f"{name} would unpack to {unpacked / 1e6:,.0f} MB. The limit is "
                f"{MAX_UNPACKED_BYTES >> 30} GB, and {MAX_RATIO} times the packed size."
            )
        # Only these two can be unpacked a bounded piece at a time.
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
            raise InputError(f"{name} uses an unusual compression. Pack it again as a plain zip.")
        yield archive


def read_member(archive: zipfile.ZipFile, member: str, limit: int = MAX_UNPACKED_BYTES) -> bytes:
    size = archive.getinfo(member).file_size
    if size > limit:
        raise InputError(f"The archive's {member!r} is over the limit of {limit >> 20} MB.")
    with archive.open(member) as file:
        # Asking for the stated size keeps a false one from unpacking more.
        return file.read(size)
