"""A result's rows in other forms: text files, data frames and tables to read."""
