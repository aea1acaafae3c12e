"""A result folder that several processes may work toward, and that one of them writes."""

from collections.abc import Collection
from contextlib import nullcontext

from filelock import FileLock

from regard.data.images import ImageSet
from regard.data.results import RESULT_FILE, ResultFolder, read_result
from regard.errors import RegardError

_WORK_FOLDER = ".work"


class SharedResult:
    """`work` holds finished jobs. Their names say what they depend on, so none has to be cleared."""

    def __init__(self, folder: ResultFolder, images: ImageSet, names: Collection[str], overwrite: bool) -> None:
        self._folder, self._overwrite, self.work = folder, overwrite, folder.path / _WORK_FOLDER
        self.writing = FileLock(self.work / "result.lock")
        folder.spare(images, names)
        # Beside a work folder, files without a result.json are what a kill left of ours.
        folder.claim(overwrite=overwrite or self.work.exists() or (folder.path / RESULT_FILE).exists(), names=names)

    def holds(self, fingerprint: str) -> bool:
        """Whether the folder holds this very result. Another one is refused, unless it is to be replaced."""
        with self.writing if self.work.exists() else nullcontext():  # another process may be replacing it
            if not (self._folder.path / RESULT_FILE).exists():
                return False
            same = read_result(self._folder.path, self._folder.kind)["fingerprint"] == fingerprint
        if not same and not self._overwrite:
            raise RegardError(
                f"{self._folder.path} holds a result for other images, maps or settings. Choose another output folder, "
                "or pass --overwrite to replace it; finished work that still applies is used again."
            )
        return same
