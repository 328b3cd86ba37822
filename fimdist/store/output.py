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
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dask.utils import format_bytes

from fimdist.errors import FimdistError, FimdistWarning, InputError, OptionError, RunError, TooLarge
from fimdist.runtime.executors.code_digest import code_digest
from fimdist.runtime.journal import Journal
from fimdist.runtime.locations import Location, locate, writing
from fimdist.runtime.locks import Lock, lock_for
from fimdist.runtime.replacing import copy_access
from fimdist.runtime.retries import is_store_busy
from fimdist.runtime.spill.checksums import checksum_of
from fimdist.runtime.spill.scratch import remove_abandoned
from fimdist.runtime.spill.spill_files import DamagedWork
from fimdist.store.damage import damaged_part
from fimdist.store.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    DamagedManifest,
    Manifest,
    decode_manifest,
    encode_manifest,
)
from fimdist.store.publish import file_name, is_ours, publish, recover
from fimdist.store.versions import pin_result, remove_replaced, staging_of

# After these errors the work so far is deleted, since the same command could not go on from it.
_NOT_RESUMABLE = (DamagedWork, InputError, OptionError, TooLarge)


class OutputFolder:
    """A result folder to make. `identity` holds the input's fingerprint and the options."""

    def __init__(
        self, path: str | os.PathLike[str], identity: dict[str, Any], overwrite: bool = False
    ) -> None:
        self.location = _result_folder(path)
        self.identity = json.loads(json.dumps(identity, default=str))
        self.overwrite = overwrite
        self._staging = staging_of(self.location)
        self.parts = self._staging / "parts"
        self.spill = self._staging / "spill"
        digest = hashlib.sha256(os.fsencode(str(self.location))).hexdigest()
        self._spill_name = f"fimdist-{digest[:12]}"
        self._lock: Lock | None = None
        self._checksums: dict[str, str] = {}
        self._committed = False
        self.resumed = False

    def finished(self) -> Manifest | None:
        """The manifest, if this very result is there; an error if something else is in the way."""
        with writing(self.location):
            if not (manifest := self._same_result()):
                return None
            if self.overwrite and manifest["format_version"] < FORMAT_VERSION:
                return None  # The same call may give a better answer than it did then.
            checksums = dict.fromkeys(manifest["parts"]) | manifest.get("part_checksums", {})
            if part := damaged_part(self.location, checksums):
                _remark(f"{self.location / part} is damaged or missing, so the result is redone")
                return None
        if self._staging.exists():  # Its run was killed while it tidied up.
            with suppress(RunError, OSError), self._locked():
                self._clear()
        remove_replaced(self.location)
        return manifest

    @contextmanager
    def begin(self, work_dir: str | None) -> Iterator[Journal]:
        """Hold `out` for one run, and give it the journal of the earlier attempts."""
        if work_dir is not None:
            self.spill = locate(work_dir) / self._spill_name
            remove_abandoned(self.spill.parent)
        with self._locked():
            try:
                self._same_result()
                yield self._prepare()
            except BaseException as error:
                if isinstance(error, _NOT_RESUMABLE) and not is_store_busy(error):
                    self._clear()
                elif not self._committed:
                    self._mention_work_left(error)
                raise
            finally:
                if self._committed:
                    self._clear()

    def commit(self, contents: dict[str, Any], part_names: Iterable[str]) -> Manifest:
        """Make `out` the named parts, with `contents` in its manifest. Returns the manifest."""
        staged, sizes, checksums = self.parts.sizes(), {}, {}
        for name in part_names:
            file = self.parts / file_name(name)
            if file.name not in staged:
                raise DamagedWork.at(file, "it is missing")
            sizes[name] = staged[file.name]
            checksums[name] = self._checksums.get(file.name) or checksum_of(file)
        fields = {"identity": self.identity, "parts": sizes, "part_checksums": checksums}
        manifest = encode_manifest(contents | fields)
        self._check_lock()
        self._same_result()
        self.spill.delete_folder()
        with writing(self.location):
            publish(list(sizes), manifest, self.location)
        self._committed = True
        return decode_manifest(manifest, self.location)

    def _same_result(self) -> Manifest | None:
        """The manifest in `out` if it has our identity; an error if `out` may not be replaced."""
        out = self.location
        if out.info().is_file:
            raise OptionError(f"{out} is a file; give out the name of a folder")
        names = out.names()
        if MANIFEST not in names:
            # On an object store, a commit that was killed leaves parts and no manifest.
            if names and not (self._staging.exists() and any(map(is_ours, out.sizes()))):
                raise OptionError(
                    f"{out} holds files and is not a fimdist result; give out a new or empty folder"
                )
            return None
        try:
            _, manifest = pin_result(out)
        except DamagedManifest:
            if self.overwrite:
                return None
            raise
        if not (differences := _differences(manifest["identity"], self.identity)):
            return manifest
        if not self.overwrite:
            raise OptionError(
                f"{out} holds a result that differs in {', '.join(differences)}; "
                "choose another out, or pass overwrite=True"
            )
        return None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._staging.make_folder()
        self._lock = lock_for(self._staging / "lock")
        if not self._lock.acquire():
            raise RunError(f"another run is writing {self.location}; wait for it, or stop it")
        try:
            recover(self.location)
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
        """Keep the work of an earlier attempt only if it was for the same result, and is whole."""
        run = {"identity": self.identity, "code": code_digest(), "spill": str(self.spill)}
        file, description = self._staging / "run", json.dumps(run, sort_keys=True).encode()
        journal = None
        if file.exists() and file.read_bytes() == description:
            journal = Journal(self._staging / "journal", description)
            if part := damaged_part(self.parts, dict(journal.part_checksums)):
                _remark(f"{self.parts / part} is damaged or missing, so the run starts anew")
                journal = None
        self.resumed = journal is not None
        if journal is None:
            self._delete_work()
            if self.location.is_local and self.location.exists():
                copy_access(Path(self.location.path), Path(self._staging.path))
            file.write_bytes(description)
            journal = Journal(self._staging / "journal", description)
        self.parts.make_folder(private=True)
        self._checksums = journal.part_checksums
        return journal

    def _mention_work_left(self, error: BaseException) -> None:
        folders = [self._staging] + [self.spill] * (self.spill.parent != self._staging)
        with suppress(OSError):
            size = format_bytes(sum(sum(folder.sizes().values()) for folder in folders))
            where = " and ".join(map(str, folders))
            note = f"{size} of work stays in {where} for a rerun; delete it to give up."
            if isinstance(error, FimdistError):
                error.args = (f"{error}. {note}",)
            else:
                error.add_note(note)

    def _earlier_spill(self) -> list[Location]:
        """Where an earlier attempt spilled, if that is on this machine's file systems."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            path = json.loads((self._staging / "run").read_bytes())["spill"]
            if Path(path).is_absolute() and Path(path).name == self._spill_name:
                return [locate(path)]
        return []

    def _delete_work(self) -> None:
        spills = [self._staging / "spill", self.spill, *self._earlier_spill()]
        (self._staging / "run").delete_file()
        for folder in (self._staging / "journal", self.parts, *spills):
            folder.delete_folder()

    def _clear(self) -> None:
        """Remove all that the hidden folder holds, as the last act under the lock."""
        self._check_lock()
        self._delete_work()
        lock = self._staging / "lock"
        with suppress(OSError):  # Windows cannot delete a locked file.
            lock.delete_file() if lock.is_local else self._staging.delete_folder()


def _remark(text: str) -> None:
    warnings.warn(text, FimdistWarning, stacklevel=2)


def _result_folder(path: str | os.PathLike[str]) -> Location:
    out = locate(path).resolved()
    if out.is_local:
        replaceable = not (os.path.ismount(out.path) or Path(out.path) == Path.cwd())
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
