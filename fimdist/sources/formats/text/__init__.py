"""Text files: how one is written (the sniffer), and its lines and cells (the tokenizer)."""
