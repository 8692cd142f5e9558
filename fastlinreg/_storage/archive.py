"""The container: a ZIP file of one JSON record, and of the .npy arrays that it refers to."""

import io
import json
import math
import os
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np

from .._base import Floats
from .._version import __version__
from .columns import version_needed

FORMAT, VERSION = "fastlinreg", 2
_RECORD = "model.json"
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError)


def write_archive(record: dict[str, Any], file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:

        def encoded(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                name = f"{len(archive.namelist())}.npy"
                array = value.astype("<f8" if value.dtype.kind == "f" else "<i8", order="C", copy=False)
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
                return {"$array": name}
            if isinstance(value, dict):
                return {key: encoded(item) for key, item in value.items()}
            if isinstance(value, list | tuple):
                return [encoded(item) for item in value]
            value = value.item() if isinstance(value, np.generic) else value
            return {"$float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value

        version = 2 if record["kind"] == "Fits" or record.get("effects") else version_needed(record.get("columns"))
        heading = {"format": FORMAT, "version": version, "written_by": __version__}
        archive.writestr(zipfile.ZipInfo(_RECORD), json.dumps(heading | encoded(record), indent=1, allow_nan=False))


def read_archive(path: str | os.PathLike[str]) -> dict[str, Any]:
    shown = repr(os.fspath(path))
    with open(path, "rb") as file:
        foreign = ValueError(f"{shown} is not a model that fastlinreg saved.")
        if file.read(2) != b"PK":
            raise foreign
        try:
            archive = zipfile.ZipFile(file)
            heading = json.loads(text := archive.read(_RECORD)) if _RECORD in archive.namelist() else None
            is_ours = isinstance(heading, dict) and heading.get("format") == FORMAT
            if is_ours and heading and heading["version"] in range(1, VERSION + 1):
                record: dict[str, Any] = json.loads(text, object_hook=lambda value: _decoded(value, archive))
                return record
        except _READ_ERRORS as error:
            raise ValueError(f"{shown} is damaged or cut short ({error}).") from None
    if not (is_ours and heading):
        raise foreign
    raise ValueError(
        f"{shown} is in version {heading['version']!r} of the format, which is newer than the {VERSION} that this "
        "release reads. Upgrade fastlinreg."
    )


def _decoded(value: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    if "$array" in value:
        data = archive.read(value["$array"])  # reading it whole checks its CRC
        array = np.load(io.BytesIO(data), allow_pickle=False)
        return np.ascontiguousarray(array, np.float64 if array.dtype.kind == "f" else np.intp)
    return float(value["$float"]) if "$float" in value else value


def shaped(value: Any, *shape: int) -> Any:
    """A float64 array of this shape, or a float if it has no axes."""
    array: Floats = np.asarray(value, np.float64)
    if array.shape != shape or value is None:
        raise ValueError(f"an array's shape is {array.shape}, not {shape}")
    return array if shape else float(array)
