"""Pairs in batches: as Python lists, as Arrow columns, and as blocks in files."""
