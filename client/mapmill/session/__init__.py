"""The client's side of a cluster: its link, its uploads, and the jobs that it submits and follows."""
