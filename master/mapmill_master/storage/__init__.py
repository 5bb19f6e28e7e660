"""The master's work on disk and in the store: the journal, publishing and clean-up."""
