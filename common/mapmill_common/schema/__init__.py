"""The columns and types that pairs get in an output table."""
