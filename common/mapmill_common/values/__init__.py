"""Rules for single values that the client and the workers share."""
