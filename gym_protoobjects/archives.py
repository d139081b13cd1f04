"""Reading an .npz that anyone may have written."""

import errno
import zipfile
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_DAMAGED = "it is truncated, damaged or no .npz"


def read_npz(path: Path, limit: int, names: tuple[str, ...] = ()) -> dict[str, NDArray]:
    """Return a file's arrays, and never unpickle. Any fault of its content is a ValueError.

    Args:
        path: The file.
        limit: The most bytes that it may unpack to.
        names: The arrays to read; by default, all.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > limit:
            raise ValueError(f"it unpacks to {size:,} bytes, over the limit of {limit:,}")
        with np.load(path, allow_pickle=False) as npz:
            if missing := [name for name in names if name not in npz]:
                raise ValueError(f"it has no {', '.join(missing)}")
            return {name: np.asarray(npz[name]) for name in names or npz}
    except OSError as error:
        if error.errno != errno.EINVAL:  # A damaged index has it seek before the start.
            raise
        raise ValueError(_DAMAGED) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError) as error:
        raise ValueError(_DAMAGED) from error
