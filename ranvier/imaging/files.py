"""Opening a scan's file by its content, within limits. Stored files have no suffix to go by.

The server imports this module, so NumPy and nibabel are loaded only when a file is checked.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from isal import igzip, isal_zlib

from ranvier.imaging.aseg_stats import is_aseg_stats, read_aseg_stats
from ranvier.schemas.errors import InvalidImageError

LARGEST_FILE_BYTES = 256 * 2**20
LARGEST_UNPACKED_BYTES = 512 * 2**20
TRUNCATED = "the file is truncated: it ends before its last voxel; send it again"

_GZIP_MAGIC = b"\x1f\x8b"


def check_file(path: Path) -> None:
    """Raise `InvalidImageError` unless this is a whole 3D image or an aseg.stats."""
    from ranvier.imaging.headers import read_header, stored_blocks

    with unpacked(path) as stream:
        if is_aseg_stats(stream):
            read_aseg_stats(stream)
        else:
            for _ in stored_blocks(stream, read_header(stream)):
                pass


@contextmanager
def unpacked(path: Path) -> Iterator[BufferedIOBase]:
    """The file's content, unpacked only as far as it is read."""
    size = path.stat().st_size
    if size == 0:
        raise InvalidImageError("the file is empty; send it again")
    if size > LARGEST_FILE_BYTES:
        raise InvalidImageError(
            f"the file is over the limit of {LARGEST_FILE_BYTES >> 20} MiB; gzip or crop it"
        )
    with path.open("rb") as file:
        if not file.peek(2).startswith(_GZIP_MAGIC):
            yield file
            return
        try:
            with igzip.IGzipFile(fileobj=file) as stream:  # type: ignore[no-untyped-call]
                yield stream
        except EOFError:
            raise InvalidImageError(TRUNCATED) from None
        except (igzip.BadGzipFile, isal_zlib.error):  # type: ignore[misc]
            raise InvalidImageError("the file's compression is damaged; send it again") from None
