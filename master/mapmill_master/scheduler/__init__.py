"""The scheduler: events and the time go in, decisions come out. Start reading at `core`."""
