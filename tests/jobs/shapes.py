"""Synthetic inputs whose shape, not their size, strains a memory budget.

Each function writes one into a folder, and gives the command's arguments. At a `scale` of 1, each
would pass 512MB if it were budgeted by its number of labels, rows or files.
"""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LINES = ["--transaction", "order", "--item", "sku"]


def _labels(count, width):
    return [f"{number:0{width}}x" for number in range(count)]


def small_files(folder, random, scale):
    for number in range(int(8000 * scale)):
        baskets = random.zipf(1.5, (11, 12)) % 900
        lines = (" ".join(map(str, sorted(set(basket)))) for basket in baskets.tolist())
        (folder / f"{number}.dat").write_text("\n".join(lines) + "\n")
    return [folder, "--layout", "baskets", "--min-support", "5%"]


def _frequent_labels(folder, random, count, width):
    """Each label is in two baskets, and no two labels share both."""
    labels = np.array(_labels(count, width - 1), object)
    with (folder / "a.csv").open("w") as file:
        for order in (np.arange(count), random.permutation(count)):
            file.writelines(",".join(row) + "\n" for row in labels[order].reshape(-1, 4))
    return [folder, "--layout", "baskets", "--min-count", "2", "--max-length", "1"]


def many_long_labels(folder, random, scale):
    return _frequent_labels(folder, random, int(154_000 * scale) * 4, 157)


def very_long_labels(folder, random, scale):
    return _frequent_labels(folder, random, int(22_500 * scale) * 4, 2000)


def long_labels_in_a_dictionary(folder, random, scale):
    lines = int(3_000_000 * scale)
    codes = pa.array(random.integers(0, 300, lines, np.int32))
    skus = pa.DictionaryArray.from_arrays(codes, _labels(300, 2000))
    table = pa.table({"order": random.integers(0, lines // 5, lines), "sku": skus})
    pq.write_table(table, folder / "a.parquet", store_schema=False)
    return [folder, *LINES, "--min-support", "1%"]


def one_order_of_long_labels(folder, random, scale):
    with (folder / "a.csv").open("w") as file:
        file.write("order,sku\n")
        file.writelines(f"7,{label}\n" for label in _labels(int(990_000 * scale), 199))
    return [folder, *LINES, "--min-count", "2"]


def very_long_first_lines(folder, random, scale):
    lines = (random.integers(0, 10**7, int(900_000 * scale) + n).tolist() for n in range(3))
    (folder / "a.dat").write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
    return [folder, "--min-count", "3", "--max-length", "1"]


def one_key(folder, random, scale):
    lines = int(20_000_000 * scale)
    table = pa.table({"order": np.ones(lines, np.int64), "sku": random.integers(0, 10**6, lines)})
    pq.write_table(table, folder / "a.parquet")
    return [folder, *LINES, "--min-count", "2"]


def lists_that_grow(folder, random, scale):
    lengths = np.repeat([2, 2000], [int(200_000 * scale), int(20_000 * scale)])
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    items = pa.ListArray.from_arrays(offsets, random.integers(0, 200_000, offsets[-1]))
    pq.write_table(pa.table({"items": items}), folder / "a.parquet")
    return [folder, "--min-support", "5%"]


def groups_of_very_unequal_size(folder, random, scale):
    """One group holds nine tenths of the baskets, and 5,000 share the rest."""
    rows = int(2_000_000 * scale)
    stores = np.where(random.random(rows) < 0.9, -1, random.integers(0, 5000, rows))
    codes = pa.array((300 * random.random(rows * 10) ** 3).astype(np.int16))
    table = pa.table({"store": stores, "items": pa.FixedSizeListArray.from_arrays(codes, 10)})
    pq.write_table(table, folder / "a.parquet", row_group_size=100_000)
    return [folder / "a.parquet", "--group-by", "store", "--min-support", "5%", "--min-count", "3"]
