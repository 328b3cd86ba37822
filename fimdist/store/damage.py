"""Finding a part that is not as it was written."""

import pyarrow as pa

from fimdist.runtime.locations import Location, for_each
from fimdist.runtime.spill.checksums import checksum_of
from fimdist.store.manifest import Manifest
from fimdist.store.versions import read_part

# About 20 ms of checksums. Nearly all of a larger result lies in pages, which have their own.
_CHECKED_WHOLE_BYTES = 64 * 10**6


def changed_part(folder: Location, manifest: Manifest) -> str | None:
    """A quick check, for opening a result: the name of a part that is missing or has changed."""
    sizes = folder.sizes() if not folder.is_local else {}
    is_small = folder.is_local and sum(manifest["parts"].values()) <= _CHECKED_WHOLE_BYTES
    checksums = manifest.get("part_checksums", {}) if is_small else {}
    for name, size in manifest["parts"].items():
        measure, expected = (checksum_of, checksums[name]) if name in checksums else (_size, size)
        try:
            if sizes.get(name) != size and read_part(folder, name, measure) != expected:
                return name
        except FileNotFoundError:
            return name
    return None


def damaged_part(folder: Location, checksums: dict[str, str | None]) -> str | None:
    """The name of a part with any byte wrong. Without a checksum, Parquet's own must do."""

    def is_intact(file: Location) -> bool:
        expected = checksums[file.path.removeprefix(f"{folder.path}/")]
        try:
            return checksum_of(file) == expected if expected else _is_readable(file)
        except FileNotFoundError:
            return False

    verdicts = for_each(is_intact, (folder / name for name in checksums), parallel=True)
    return next((name for name, ok in zip(checksums, verdicts, strict=True) if not ok), None)


def _size(file: Location) -> int:
    with file.filesystem.open_input_file(file.path) as stream:
        return stream.size()


def _is_readable(file: Location) -> bool:
    import pyarrow.parquet as pq

    with file.filesystem.open_input_file(file.path) as stream:
        try:
            reader = pq.ParquetFile(stream, page_checksum_verification=True, pre_buffer=False)
            return sum(map(len, reader.iter_batches(use_threads=False))) == reader.metadata.num_rows
        except (OSError, ValueError, pa.ArrowException):
            return False
