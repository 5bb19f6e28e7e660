"""Sources and sinks that are not made of files."""
