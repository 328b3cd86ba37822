"""AFOPT as the paper has it: its three representations, its rule among them, its two checks."""
