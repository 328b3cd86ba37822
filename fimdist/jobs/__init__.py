"""The jobs: each runs stages of tasks that turn transactions, or a result, into a result."""
