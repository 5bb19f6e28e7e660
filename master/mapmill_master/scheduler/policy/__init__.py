"""What the scheduler decides, with one module for each question."""
