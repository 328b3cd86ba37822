"""Putting a complete result in the place of `out`. Each step can be killed and run again."""

import os
from pathlib import Path

from fimdist.runtime.locations import Location, for_each
from fimdist.runtime.spill.storage import PART_NAME
from fimdist.store.manifest import MANIFEST, read_manifest


def is_ours(name: str) -> bool:
    """Whether a file of this name in a result folder was written by fimdist."""
    return name == MANIFEST or bool(PART_NAME.fullmatch(name))


def publish(staging: Location, parts: list[str], manifest: bytes, out: Location) -> None:
    """Make the named files of `staging/parts` and the manifest the contents of `out`."""
    if out.is_local:
        _rename_into_place(Path(staging.path), parts, manifest, Path(out.path))
    else:
        _copy_into_place(staging, parts, manifest, out)
    settle(staging, out)


def settle(staging: Location, out: Location) -> None:
    """Finish or undo a `publish`, so that `out` holds one whole result or none."""
    if out.is_local:
        _settle_folders(Path(staging.path), Path(out.path))
        return
    names = out.names()
    current = {MANIFEST, *read_manifest(out)["parts"]} if MANIFEST in names else set()
    for_each(Location.delete_file, (out / name for name in set(names) - current if is_ours(name)))


def _rename_into_place(staging: Path, parts: list[str], manifest: bytes, out: Path) -> None:
    # Parts move to a folder of their own, where no late copy of a task can add another.
    new = staging / "new"
    new.mkdir()
    for name in parts:
        (staging / "parts" / name).rename(new / name)
    (new / MANIFEST).write_bytes(manifest)
    for file in new.iterdir():
        with file.open("ab") as stream:
            os.fsync(stream.fileno())  # Or a power cut could leave the names without the bytes.
    if out.exists():
        new.chmod(out.stat().st_mode)
        out.rename(staging / "old")
    new.rename(out)


def _settle_folders(staging: Path, out: Path) -> None:
    old, new = staging / "old", staging / "new"
    if old.exists() and not out.exists():
        old.rename(out)
    elif old.exists():
        for file in list(old.iterdir()):
            if is_ours(file.name):
                file.unlink()
            else:
                file.rename(out / file.name)
        old.rmdir()
    if new.exists():
        (new / MANIFEST).unlink(missing_ok=True)
        for file in list(new.iterdir()):
            file.rename(staging / "parts" / file.name)
        new.rmdir()


def _copy_into_place(staging: Location, parts: list[str], manifest: bytes, out: Location) -> None:
    """An object store cannot rename a folder. There, writing the manifest is the commit."""
    out.make_folder()
    for_each(lambda part: part.copy_to(out / part.name), (staging / "parts" / n for n in parts))
    (out / MANIFEST).write_bytes(manifest)
