"""Weka's ARFF files, with dense or sparse rows."""
