"""Files that survive a crash: written whole or not at all, versioned, and free of pickles."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gym_protoobjects.archives import read_npz

FORMAT_VERSION = 1


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` so that a reader, or a crash, finds either the old content or the new."""
    draft = path.with_name(f".{path.name}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def to_json(value: Any, indent: int | None = None) -> str:
    """Return JSON text, with NumPy's arrays and scalars as plain lists and numbers."""

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            return item.tolist()
        if isinstance(item, os.PathLike):
            return os.fspath(item)
        raise ValueError(f"{item!r} cannot be saved: options must be numbers, text, lists or dicts")

    return json.dumps(value, default=plain, indent=indent)


def write_archive(path: Path, config: Mapping[str, Any], arrays: Mapping[str, ArrayLike]) -> None:
    """Write an .npz of `format_version`, `config` as JSON text, and the arrays."""
    content = io.BytesIO()
    entries: dict[str, Any] = {"format_version": FORMAT_VERSION, "config": to_json(config).encode()}
    np.savez(content, allow_pickle=False, **entries, **arrays)
    write_atomically(path, content.getvalue())


def read_archive(path: Path, kind: str, limit: int) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """Return the configuration and arrays of a file from `write_archive`.

    Args:
        path: The file.
        kind: What the file should be, for error messages: "an agent".
        limit: The most bytes that it may unpack to.
    """
    try:
        arrays = read_npz(path, limit)
        version = int(arrays.pop("format_version"))
        config = dict(json.loads(arrays.pop("config").item())) if version <= FORMAT_VERSION else {}
    except KeyError as error:
        raise ValueError(f"{path} is not {kind} of this library: it has no {error}") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is not {kind}: {error}") from error
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than this release's {FORMAT_VERSION}; "
            "upgrade gym-protoobjects"
        )
    return config, arrays
