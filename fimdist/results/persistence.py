"""How a result is made, put at `out`, opened again and pickled."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any, Self

from fimdist.errors import InputError
from fimdist.options import Resources
from fimdist.results.export.destination import SingleFile
from fimdist.results.following import Following
from fimdist.runtime.locations import Location
from fimdist.runtime.records import pack
from fimdist.runtime.run import Run, RunReport, open_run
from fimdist.runtime.spill.storage import Storage
from fimdist.store.contents import Contents
from fimdist.store.manifest import COMMIT_FIELDS, DamagedManifest, Manifest
from fimdist.store.output import OutputFolder
from fimdist.store.parts import PartReader


class Persistent(Following):
    """What a result knows, and where its parts are."""

    _manifest_type: Any = Contents  # what the constructor takes
    _as_stored: Manifest | None = None  # The manifest as read; `as_manifest` varies by release.

    def __init__(
        self,
        contents: Any,
        home: Location | Storage,
        resources: Resources,
        run_report: RunReport | None = None,
    ) -> None:
        self._described = contents
        self._contents: Contents = contents.whole
        self.summary = self._contents.summary
        self.options = self._contents.options
        self.history = self._contents.history
        self.by_length = self._contents.by_length
        self.n_transactions = self.summary.transactions
        self.run_report = run_report
        self._reader: PartReader = PartReader(self._contents.form(), home)
        # Later work runs as the job did, but the job's client may have been closed by then.
        self._resources = replace(resources, client=None)

    @classmethod
    def produce(
        cls,
        job: Callable[[Run], Any],
        resources: Resources,
        *,
        out: str | os.PathLike | None,
        overwrite: bool,
        identity: Callable[[], dict[str, Any]],
    ) -> Self:
        """Run `job`, and put its result at `out`; or find that this very result is there."""
        file = None if out is None else SingleFile.at(out, overwrite)
        if out is None or file:
            with open_run(resources) as run:
                table = cls(job(run), run.storage, resources, run.report())
            if file:
                table._write_file(file)
            return table
        output = OutputFolder(out, identity(), overwrite)
        if manifest := output.finished():
            return cls._stored(output.location, manifest, resources)
        with open_run(resources, out=output) as run:
            contents = job(run).for_folder(run.storage)
            manifest = output.commit(contents.as_manifest(), contents.parts)
        table = cls(contents, output.location, resources, run.report())
        return table._following(output.location, manifest["checksum"])

    @classmethod
    def _stored(cls, folder: Location, manifest: Manifest, resources: Resources) -> Self:
        """The result in a folder, now and after an overwrite."""
        table = cls._from_manifest(folder, manifest, resources)
        return table._following(folder, manifest["checksum"])

    @classmethod
    def _from_manifest(cls, folder: Location, manifest: Manifest, resources: Resources) -> Self:
        try:
            result = cls(cls._manifest_type.from_manifest(manifest), folder, resources)
        except (KeyError, TypeError, ValueError, OSError):  # Format version 1 has no checksum.
            raise DamagedManifest.of(folder) from None
        result._as_stored = {key: manifest[key] for key in manifest if key not in COMMIT_FIELDS}
        return result

    def _version_of(self, manifest: Manifest) -> Self:
        is_grouped = self._described is not self._contents
        if (manifest.get("kind"), "group_by" in manifest) != (self._contents.kind, is_grouped):
            raise InputError(f"{self._reader.home} no longer holds {self._contents.kind}")
        return self._from_manifest(self._reader.home, manifest, self._resources)

    def __reduce__(self) -> tuple:
        """A pickle names the result's folder, or else holds the rows: spill ends with its owner."""
        reader, contents = self._reader, self._described
        parts = (p if isinstance(p, str) else list(reader.blocks(p)) for p in contents.parts)
        return type(self), (contents.with_parts(parts), reader.home, self._resources)

    def _identity(self) -> dict[str, Any]:
        """Tells these rows, in these parts, from any others. A part file's name is unique."""
        digest = hashlib.sha256(pack(self._as_stored or self._described.as_manifest()))
        for part in self._described.parts:
            if isinstance(part, str):
                digest.update(part.encode())
            else:
                for array in chain.from_iterable(self._reader.blocks(part)):
                    digest.update(array)
        return {"input": digest.hexdigest(), "options": self.options}

    def _write_file(self, file: SingleFile) -> None:
        raise NotImplementedError
