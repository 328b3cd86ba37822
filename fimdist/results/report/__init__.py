"""The HTML report: one offline page, for a reader who has no Python.

gathering.py  a result's batches become one table of codes, with best_rows.py if it is large
findings.py   a few varied rows, as sentences
payload.py    the table, compressed for assets/page.js
page.py       puts these into assets/page.html, with the libraries in vendor/
"""
