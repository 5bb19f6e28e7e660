"""Pairs as they are shuffled and stored."""
