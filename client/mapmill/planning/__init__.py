"""From a dataset's nodes to a job's stages. Nothing here talks to a cluster."""
