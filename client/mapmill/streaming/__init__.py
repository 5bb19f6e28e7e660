"""`mapmill streaming`: a Hadoop Streaming command line, translated into a job."""
