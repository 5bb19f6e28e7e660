"""Sorting and grouping rows by key, which both sides of a shuffle use."""
