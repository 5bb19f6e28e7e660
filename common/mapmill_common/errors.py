"""Every error of ours, split by whose fault it is."""


class MapmillError(Exception):
    """The base of every error that mapmill raises."""


class UsageError(MapmillError, ValueError):
    """An argument, a setting or a function's result has the wrong form."""


class InputError(MapmillError):
    """Input is missing, malformed or has changed. Trying again cannot help."""


class OutputError(MapmillError):
    """Output cannot be written where or how it was asked for. Trying again cannot help."""


class OutputExists(OutputError):
    """The output folder or table is already there."""


class StoreError(MapmillError):
    """The store refused a path, or could not be reached."""


class RequestFailed(StoreError):
    """A request to an object store failed in all its tries. It may have been carried out even so."""


class AccessDenied(RequestFailed):
    """An object store does not let these keys make a request."""


class DamagedFile(MapmillError):
    """One of the engine's own files is missing, or fails its checksum."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(path, problem)
        self.path = path
        self.problem = problem

    def __str__(self) -> str:
        return f"stored data has expired or is damaged: {self.path} {self.problem}"


class ClusterError(MapmillError):
    """The cluster cannot be reached, refused a call, or has lost its state."""


class JobFailed(MapmillError):
    """A job ended without its result."""


class JobCancelled(JobFailed):
    """A job was cancelled."""
