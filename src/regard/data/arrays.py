"""Arrays as users hand them over: NumPy or torch, in memory or in .npy and .npz files."""

import errno
import math
import os
import shutil
import struct
import sys
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.lib import format as npy

from regard.data.photos import MAX_PIXELS
from regard.errors import RegardError

MAX_ARRAY_BYTES = 2**37
MAX_IMAGE_VALUES = 3 * MAX_PIXELS
MAX_READ_BYTES = 4 * 2**30


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def to_numpy(value: Any) -> np.ndarray:
    if is_tensor(value):
        value = value.detach().cpu()
        return (value.float() if "bfloat16" in str(value.dtype) else value).numpy()
    return np.asarray(value)


def sortable_bits(values: np.ndarray) -> np.ndarray:
    """int32s that sort as these float32s do, with -0 before 0."""
    bits = values.view(np.int32)
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def is_channels_last(shape: tuple[int, ...]) -> bool:
    """Whether one image's three axes are (H, W, C) rather than (C, H, W)."""
    first, middle, last = shape
    return last in (1, 3, 4) and first > 4 and middle != last


def channels_first(image: np.ndarray) -> np.ndarray:
    if image.ndim == 2:
        return image[None]
    return image.transpose(2, 0, 1) if is_channels_last(image.shape) else image


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except RegardError:
        raise
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise RegardError(
            f"{path.name} is not a whole NumPy file of numbers or text ({error}). Save it again with numpy.save or "
            "numpy.savez. Object arrays are pickles, which regard never opens."
        ) from error


def npz_names(path: Path) -> list[str]:
    with _reading(path), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def _header(file: IO[bytes], path: Path) -> tuple[tuple[int, ...], Literal["C", "F"], np.dtype]:
    """The shape, order and type, which say whether an array is within the limits before any of it is read."""
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if dtype.hasobject:
        raise ValueError("it holds Python objects")
    if math.prod(shape) * dtype.itemsize > MAX_ARRAY_BYTES:
        raise RegardError(f"{path.name} holds an array over the limit of {MAX_ARRAY_BYTES >> 30} GiB. Split it.")
    if math.prod(shape[len(shape) > 2 :]) > MAX_IMAGE_VALUES:
        raise RegardError(
            f"{path.name} holds an array shaped {shape}, over the limit of {MAX_IMAGE_VALUES:,} values in one image "
            "or map. Save them smaller."
        )
    return shape, "F" if fortran else "C", dtype


def _check_read(size: int, name: str) -> None:
    if size > MAX_READ_BYTES:
        raise RegardError(f"{name} would be read past the limit of {MAX_READ_BYTES >> 30} GiB at once. Split it.")


class StoredArray:
    """An array in a .npy file or a .npz member, read one row at a time."""

    def __init__(self, path: Path, member: str | None = None) -> None:
        self._lock, self._name = threading.Lock(), path.name
        with _reading(path):
            self._file = path.open("rb") if member is None else _open_member(path, f"{member}.npy")
            weakref.finalize(self, self._file.close)
            self.shape, self._order, self.dtype = _header(self._file, path)
            self._offset = self._file.tell()
            self._mapped()

    def _mapped(self) -> np.ndarray:
        # A mapping that outlived the read would keep every visited page resident.
        with self._lock:
            return np.memmap(self._file, self.dtype, "r", self._offset, self.shape, self._order)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        part = self._mapped()[index]
        _check_read(part.nbytes, self._name)
        return np.array(part)


def _open_member(path: Path, name: str) -> IO[bytes]:
    """A real file, positioned at the member's first byte."""
    with zipfile.ZipFile(path) as archive:
        entry = archive.getinfo(name)
        if entry.compress_type == zipfile.ZIP_STORED:
            file = path.open("rb")
            file.seek(entry.header_offset + 26)  # the lengths of the name and the extra field
            file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
            return file
        with archive.open(entry) as packed, ExitStack() as on_failure:
            _header(packed, path)
            packed.seek(0)
            try:
                if entry.file_size > shutil.disk_usage(tempfile.gettempdir()).free:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                unpacked = on_failure.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(packed, unpacked)
                unpacked.seek(0)
            except OSError as error:
                raise RegardError(
                    f"{path.name} unpacks to {entry.file_size / 2**20:,.0f} MiB in the temporary folder, which failed "
                    f"({error.strerror or error}). Point TMPDIR at a larger disk, or save it uncompressed."
                ) from error
            on_failure.pop_all()
        return unpacked


def member_reader(path: Path) -> Callable[[str], np.ndarray]:
    """Reads whole members of a .npz that has many small ones, and opens it only once."""
    with _reading(path):
        archive = zipfile.ZipFile(path)

    def read(name: str) -> np.ndarray:
        with _reading(path), archive.open(f"{name}.npy") as file:
            shape, _, dtype = _header(file, path)
            _check_read(math.prod(shape) * dtype.itemsize, path.name)
            file.seek(0)
            return npy.read_array(file, allow_pickle=False)

    return read
