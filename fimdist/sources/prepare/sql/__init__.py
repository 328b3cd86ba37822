"""SQL expressions over the columns of a row.

    text -> parsing (sqlglot) -> tree -> evaluation (pyarrow.compute) -> an array

`Expression` is the way in. A tree holds only columns, constants and the functions that
`evaluation` lists, so an expression can read nothing but its row.
"""
