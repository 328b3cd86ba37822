"""The folder `out`, and the hidden folder beside it in which its result is made.

results/january/            appears whole, or not at all
results/.january.fimdist/   lock
                            run         what is being made; a run for anything else starts anew
                            journal/    what each finished task returned
                            parts/      the result so far
                            spill/      unless work_dir puts it elsewhere
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fimdist.errors import InputError, OptionError, RunError
from fimdist.runtime.executors.versions import code_digest
from fimdist.runtime.journal import Journal
from fimdist.runtime.locations import Location, for_each, locate, writing
from fimdist.runtime.locks import Lock, lock_for
from fimdist.runtime.spill.spill_files import DamagedWork
from fimdist.store.manifest import MANIFEST, damaged_part, encode_manifest, read_manifest
from fimdist.store.publish import is_ours, publish, settle


class Output:
    """A result folder to make. `identity` holds the input's fingerprint and the options."""

    def __init__(
        self, path: str | os.PathLike[str], identity: dict[str, Any], overwrite: bool = False
    ) -> None:
        self.location = _result_folder(path)
        self.identity = json.loads(json.dumps(identity, default=str))
        self.overwrite = overwrite
        self._staging = self.location.parent / f".{self.location.name}.fimdist"
        self.parts = self._staging / "parts"
        self.spill = self._staging / "spill"
        self._lock: Lock | None = None
        self._committed = False
        self.resumed = False

    def finished(self) -> dict[str, Any] | None:
        """The manifest, if this very result is there; an error if something else is in the way."""
        with writing(self.location):
            manifest = self._existing()
        if manifest and self._staging.exists():  # Its run was killed while it tidied up.
            with suppress(RunError, OSError), self._locked():
                self._clear()
        return manifest

    @contextmanager
    def begin(self, work_dir: str | None) -> Iterator[Journal]:
        """Hold `out` for one run, and give it the journal of the earlier attempts."""
        if work_dir is not None:
            digest = hashlib.sha256(str(self.location).encode()).hexdigest()[:12]
            self.spill = locate(work_dir) / f"fimdist-{digest}"
        with self._locked():
            try:
                self._existing()
                yield self._prepare()
            except (DamagedWork, InputError, OptionError):
                # Damaged work must be redone, and bad input or options must change.
                self._clear()
                raise
            finally:
                if self._committed:
                    self._clear()

    def commit(self, contents: dict[str, Any], part_names: Iterable[str]) -> dict[str, Any]:
        """Make `out` the named parts, with `contents` in its manifest. Returns the manifest."""
        sizes = self.parts.sizes()
        parts = {name: sizes.get(name) for name in part_names}
        for_each(
            lambda part: self._check_part(part, parts[part.name]), (self.parts / n for n in parts)
        )
        manifest = contents | {"identity": self.identity, "parts": parts}
        self._check_lock()
        self._existing()
        self.spill.delete_folder()
        with writing(self.location):
            publish(self._staging, list(parts), encode_manifest(manifest), self.location)
        self._committed = True
        return manifest

    def _existing(self) -> dict[str, Any] | None:
        out = self.location
        if out.info().is_file:
            raise OptionError(f"{out} is a file; give out the name of a folder")
        names = out.names()
        if MANIFEST not in names:
            # On an object store, a commit that was killed leaves parts and no manifest.
            if names and not (self._staging.exists() and any(map(is_ours, names))):
                raise OptionError(
                    f"{out} holds files and is not a fimdist result; give out a new or empty folder"
                )
            return None
        manifest = read_manifest(out)
        if differences := _differences(manifest["identity"], self.identity):
            obstacle = f"holds a result that differs in {', '.join(differences)}"
        elif part := damaged_part(out, manifest):
            obstacle = f"has lost or changed its part {part}"
        else:
            return manifest
        if not self.overwrite:
            raise OptionError(f"{out} {obstacle}; choose another out, or pass overwrite=True")
        return None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._staging.make_folder()
        self._lock = lock_for(self._staging / "lock")
        if not self._lock.acquire():
            raise RunError(f"another run is writing {self.location}; wait for it, or stop it")
        try:
            settle(self._staging, self.location)
            yield
        finally:
            self._lock.release()
            if self._staging.is_local:
                with suppress(OSError):  # It stays if it holds work to resume.
                    Path(self._staging.path).rmdir()

    def _check_lock(self) -> None:
        if not (self._lock and self._lock.is_held()):
            raise RunError(
                f"another run has taken over {self.location}, while this one stood still"
            )

    def _prepare(self) -> Journal:
        """Keep the work of an earlier attempt only if it was for the same result."""
        run = {"identity": self.identity, "code": code_digest(), "spill": str(self.spill)}
        file, description = self._staging / "run", json.dumps(run, sort_keys=True).encode()
        self.resumed = file.exists() and file.read_bytes() == description
        if not self.resumed:
            self._delete_work()
            if self.location.is_local and self.location.exists():
                shutil.copymode(self.location.path, self._staging.path)  # As private as `out` is.
            file.write_bytes(description)
        self.parts.make_folder()
        return Journal(self._staging / "journal", description)

    def _check_part(self, file: Location, size: int | None) -> None:
        if size is None:
            raise DamagedWork.at(file, "it is missing")
        if self.resumed:
            import pyarrow.parquet as pq

            try:
                pq.read_metadata(file.path, filesystem=file.filesystem)
            except ValueError:
                raise DamagedWork.at(file, "it is cut short") from None

    def _delete_work(self) -> None:
        (self._staging / "run").delete_file()
        for folder in (self._staging / "journal", self.parts, self._staging / "spill", self.spill):
            folder.delete_folder()

    def _clear(self) -> None:
        """Remove all that the hidden folder holds, as the last act under the lock."""
        self._check_lock()
        self._delete_work()
        lock = self._staging / "lock"
        with suppress(OSError):  # Windows cannot delete a locked file.
            lock.delete_file() if lock.is_local else self._staging.delete_folder()


def _result_folder(path: str | os.PathLike[str]) -> Location:
    out = locate(path)
    if out.is_local:
        folder = Path(out.path).resolve()
        out = out.at(folder.as_posix())
        replaceable = not (folder.is_mount() or folder == Path.cwd())
    else:
        replaceable = bool(out.parent.path)
    if not replaceable:
        raise OptionError(f"a result cannot take the place of {out}; give out a folder inside it")
    return out


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The names of the values that differ, within nested dicts too."""
    names = []
    for name in sorted(old.keys() | new.keys()):
        ours, theirs = new.get(name), old.get(name)
        if isinstance(ours, dict) and isinstance(theirs, dict):
            names += _differences(theirs, ours)
        elif ours != theirs and (name in old or ours):  # An option newer than `old` may be unset.
            names.append(name)
    return names
