"""The stages of mining, a file each. driver.py puts them in order."""
