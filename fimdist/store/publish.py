"""Putting a complete result in the place of `out`. Each step can be killed and run again.

A part's name may begin with Hive folders, as in `country=FR/part-1.parquet`. Until the commit the
file lies in `parts/` of the hidden folder, under the last of those names.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fimdist.runtime.locations import Location, for_each
from fimdist.runtime.replacing import copy_access, flush_files, flush_folder, rename
from fimdist.runtime.spill.storage import PART_NAME
from fimdist.store.manifest import MANIFEST, DamagedManifest, decode_manifest
from fimdist.store.versions import old_version_of, place_for_replaced, remove_replaced, staging_of


def is_ours(name: str) -> bool:
    """Whether fimdist wrote the file at this path within a result folder."""
    *folders, file = name.split("/")
    is_part = bool(PART_NAME.fullmatch(file)) and all("=" in folder for folder in folders)
    return is_part or name == MANIFEST


def file_name(part: str) -> str:
    return part.rpartition("/")[2]


def publish(parts: list[str], manifest: bytes, out: Location) -> None:
    """Make the named parts and the manifest the contents of `out`."""
    (_rename_into_place if out.is_local else _copy_into_place)(parts, manifest, out)
    recover(out)


def recover(out: Location) -> None:
    """Finish or undo a `publish`, so that `out` holds one whole result or none."""
    (_settle_folders if out.is_local else _settle_objects)(out)
    remove_replaced(out)


def _rename_into_place(parts: list[str], manifest: bytes, out: Location) -> None:
    # Parts move to a folder of their own, where no late copy of a task can add another.
    staging, folder = Path(staging_of(out).path), Path(out.path)
    (new := staging / "new").mkdir()
    if folder.exists():
        copy_access(folder, new)
    (new / MANIFEST).write_bytes(manifest)
    for name in parts:
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        rename(staging / "parts" / file_name(name), new / name)
    files = [new / name for name in (MANIFEST, *parts)]
    flush_files(files)
    if (folder / MANIFEST).exists():
        old_part = next(folder.glob("part-*.parquet"), folder / MANIFEST)
        for file in files:
            copy_access(folder / MANIFEST if file.name == MANIFEST else old_part, file)
    flush_folder(new)
    if folder.exists():
        rename(folder, Path(old_version_of(out).path))
    rename(new, folder)
    flush_folder(folder.parent)


def _settle_folders(out: Location) -> None:
    folder, old = Path(out.path), Path(old_version_of(out).path)
    if old.exists() and not folder.exists():
        rename(old, folder)
    elif old.exists():
        for name in list(_users_files(old)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            rename(old / name, folder / name)
        target = Path(place_for_replaced(out).path)
        while old.exists():
            with suppress(FileNotFoundError):  # A reader removes the parent if it finds it empty.
                target.parent.mkdir(exist_ok=True)
                rename(old, target)
    if (new := old.with_name("new")).exists():
        for file in list(new.rglob("part-*")):
            rename(file, old.with_name("parts") / file.name)
        shutil.rmtree(new)


def _users_files(root: Path, within: str = "") -> Iterator[str]:
    """The paths of the files and folders that somebody else has put into a result."""
    for entry in (root / within).iterdir():
        name = within + entry.name
        if "=" in entry.name and entry.is_dir() and not entry.is_symlink():
            yield from _users_files(root, f"{name}/")
        elif not is_ours(name):
            yield name


def _copy_into_place(parts: list[str], manifest: bytes, out: Location) -> None:
    """An object store cannot rename a folder. There, writing the manifest is the commit."""
    staged, targets = staging_of(out) / "parts", [out / name for name in parts]
    for_each(Location.make_folder, {target.parent for target in targets})
    for_each(lambda target: (staged / target.name).copy_to(target), targets)
    (out / MANIFEST).write_bytes(manifest)


def _settle_objects(out: Location) -> None:
    names = set(out.sizes())
    if MANIFEST not in names:
        for_each(Location.delete_file, (out / name for name in filter(is_ours, names)))
        return
    try:
        current = {MANIFEST, *decode_manifest((out / MANIFEST).read_bytes(), out)["parts"]}
    except DamagedManifest:
        return
    replaced, place = set(filter(is_ours, names - current)), place_for_replaced(out)

    def set_aside(file: Location) -> None:
        target = place / file.path.removeprefix(f"{out.path}/")
        target.parent.make_folder()
        file.move_to(target)

    for_each(set_aside, (out / name for name in replaced))
    for folder in _top_folders(replaced) - _top_folders(names - replaced):
        (out / folder).delete_folder()  # pyarrow leaves a marker for a folder that it empties.


def _top_folders(names: set[str]) -> set[str]:
    return {name.partition("/")[0] for name in names if "/" in name}
