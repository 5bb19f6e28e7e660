"""Commands as functions, and the shuffle that Hadoop Streaming puts between them."""
