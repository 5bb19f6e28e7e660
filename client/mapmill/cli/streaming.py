"""`mapmill streaming`."""


def streaming(*arguments: str) -> int:
    """Run a Hadoop Streaming job; `mapmill streaming -help` lists the flags."""
    from mapmill.streaming.command import run_streaming

    return run_streaming(list(arguments))
