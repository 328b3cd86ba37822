"""Files and frames become partitions, and partitions become batches of transactions.

    read -> Transactions -> Source -> Piece -> Frame -> Batch

A `Source` is the whole input: files (`formats`) or an object in Python (`memory`). It opens
`Piece`s, a class for each format, whose columns get their parts from `infer`. A piece gives
`Frame`s of Arrow columns, and `prepare` turns those into `Batch`es. Order lines go through
`order_lines` first, and input that workers cannot reach through `staging`.
"""
