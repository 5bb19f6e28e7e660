"""Lines of text or bytes, and whole files."""
