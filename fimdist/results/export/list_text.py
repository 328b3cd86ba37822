"""Lists of labels as people write them: `tea + jam`."""

import pyarrow as pa
import pyarrow.compute as pc

_PLUS = " + "


def joined(lists: pa.ListArray, names: tuple[pa.Array, pa.Array] | None = None) -> pa.Array:
    """A string for each list. `names` are labels and what to show in their place."""
    items = lists.flatten()
    texts = _as_text(items)
    if names:
        texts = pc.coalesce(names[1].take(pc.index_in(items, names[0].cast(items.type))), texts)
    # A label with a plus of its own would look like two.
    if (ambiguous := pc.match_substring(texts, _PLUS)).true_count:
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        texts = pc.if_else(ambiguous, quoted, texts)
    offsets = pc.subtract(lists.offsets, lists.offsets[0])
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), _PLUS)


def with_joined_lists(table: pa.Table) -> pa.Table:
    columns = [
        pa.chunked_array(map(joined, c.chunks), pa.string()) if pa.types.is_list(c.type) else c
        for c in table.columns
    ]
    return pa.table(columns, table.column_names)


def _as_text(labels: pa.Array) -> pa.Array:
    try:
        return labels.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # such as bytes that are no text
        distinct = labels.dictionary_encode()
        return pa.array(map(str, distinct.dictionary.to_pylist()), pa.string()).take(
            distinct.indices
        )
