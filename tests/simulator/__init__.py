"""The real scheduler and journal, in a seeded world of kills, restarts, pauses and bad links."""
