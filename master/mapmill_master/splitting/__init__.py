"""Cut a stage's input into tasks, from sizes and options alone: never from data, and never from workers."""
