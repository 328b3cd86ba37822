import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fimdist.runtime.locations import locate
from fimdist.runtime.records import pack, unpack
from fimdist.runtime.spill.spill_files import DamagedWork, Spill
from fimdist.runtime.spill.storage import Storage

columns = st.one_of(
    arrays(st.sampled_from(["u1", "u2", "i4", "u4", "i8", "u8", "f8", "?"]), st.integers(0, 9)),
    st.lists(st.text(max_size=3)).map(lambda labels: pa.array(labels, pa.string())),
)
keyed_blocks = st.lists(st.tuples(st.integers(0, 5), st.lists(columns, max_size=3)), max_size=6)


def plain(block):
    return [(a.dtype, a.tobytes()) if isinstance(a, np.ndarray) else a for a in block]


def write(storage, *blocks):
    with storage.spill("some/name") as writer:
        for key, block in enumerate(blocks):
            writer.add(key, block)
    return writer.spill


@given(st.lists(keyed_blocks, max_size=3), st.sampled_from([0, 2000, 10**6]), st.integers(1, 2))
def test_blocks_read_back_by_key_from_memory_disk_or_both(tmp_path, writers, shared_bytes, step):
    storage = Storage.temporary(str(tmp_path), shared_bytes)
    spills = []
    for blocks in writers:
        with storage.spill("s") as writer:
            for key, block in blocks:
                writer.add(key, *block)
        spills.append(unpack(pack(writer.spill)))
    keys = range(1, 5, step)
    wanted = [plain(block) for blocks in writers for key, block in blocks if key in keys]
    assert [plain(block) for block in storage.read(spills, keys)] == wanted
    assert [plain(block) for block in storage.read(s.select(keys) for s in spills)] == wanted
    joined = Spill.join([Spill.join(spills[:2]), *spills[2:]])
    assert [plain(block) for block in storage.read([joined.select(keys)])] == wanted
    storage.delete([joined])
    assert not list(tmp_path.rglob("*.parquet"))


def test_a_copy_reads_large_blocks_from_a_valid_parquet_file(place):
    storage = Storage.temporary(place("work"), 0)
    numbers = np.arange(10**6, dtype=np.uint32)
    spill = write(storage, numbers, numbers % 300, numbers[::2])
    blocks = list(pickle.loads(pickle.dumps(storage)).read([spill]))
    assert [block[0].sum() for block in blocks] == [
        numbers.sum(),
        (numbers % 300).sum(),
        numbers[::2].sum(),
    ]
    assert not blocks[1][0].flags.writeable
    file = storage.folder / spill.names[0]
    cells = pq.read_table(file.path, filesystem=file.filesystem)["block"]
    assert [len(cell.as_py()) // 10**6 for cell in cells] == [4, 2, 2]
    storage.delete([spill, spill])
    assert not file.exists()


def test_deleting_makes_room_in_memory_again(tmp_path):
    storage = Storage.temporary(str(tmp_path), 10_000)
    for _ in range(3):
        storage.delete([write(storage, np.zeros(1000))])
    assert not list(tmp_path.iterdir())
    write(storage, np.zeros(1000), np.zeros(1000))
    assert len(list(tmp_path.rglob("*.parquet"))) == 1


def test_a_held_slice_does_not_keep_its_parent(tmp_path):
    storage, parent = Storage.temporary(str(tmp_path), 10**6), np.arange(10**5)
    [(held,)] = storage.read([write(storage, parent[:10])])
    assert not np.shares_memory(held, parent)


def test_no_flipped_bit_or_cut_goes_unnoticed(tmp_path):
    storage = Storage.temporary(str(tmp_path), 0)
    spill = write(storage, np.arange(20))
    file = Path((storage.folder / spill.names[0]).path)
    good = file.read_bytes()
    [(_, _, offset, length)] = spill.places
    for at in range(offset, offset + length):
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 16]) + good[at + 1 :]):
            file.write_bytes(bad)
            with pytest.raises(DamagedWork, match="run the same command again"):
                list(storage.read([spill]))
    file.unlink()
    with pytest.raises(DamagedWork, match="missing"):
        list(storage.read([spill]))


def test_a_failed_writer_leaves_no_file(tmp_path):
    storage = Storage(locate(tmp_path), parts=locate(tmp_path))
    with pytest.raises(KeyError), storage.spill("s") as writer, storage.part("p") as part:
        writer.add(0, np.arange(9))
        part.stream.write(b"PAR1")
        raise KeyError
    assert not list(tmp_path.iterdir())
