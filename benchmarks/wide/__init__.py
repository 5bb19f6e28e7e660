"""Every source, step, action and sink, beside plain Python in one process."""
