"""A result in plain words, for the report and the workbook."""
