"""What the scheduler knows: jobs, stages, attempts and workers. Nothing here imports `policy`."""
