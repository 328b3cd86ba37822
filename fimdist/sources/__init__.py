"""Files and frames become partitions, and partitions become batches of transactions.

    read -> Transactions -> Source -> Piece -> Frame -> Batch

A `Source` is the whole input: files (`formats`) or an object in Python (`objects`). It opens
`Piece`s, a class for each format, whose columns get their parts from `layout`. A piece gives
`Frame`s of Arrow columns, and `frames` turns those into `Batch`es, with `labels` numbering the
items. Order lines go through `orders` first, and input that workers cannot reach through `staging`.
"""
