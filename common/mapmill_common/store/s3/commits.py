"""The commit: the one object that says which parts an output folder in S3 holds. See publishing.py."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from mapmill_common.errors import StoreError
from mapmill_common.store.base import FileInfo, Part
from mapmill_common.store.publishing import SUCCESS
from mapmill_common.store.s3.bucket import Bucket

HIDDEN = "_mapmill/"
_COMMIT = f"{HIDDEN}commit"
STAGED = ".staged"
"""With this ending, no other program's glob for *.csv or *.parquet finds a staged copy."""


@dataclass(frozen=True)
class Commit:
    token: str
    parts: tuple[str, ...]
    settled: bool = False
    renewal: str = ""
    """A random string, so that each write of the commit has a new ETag."""


@dataclass(frozen=True)
class OutputFolder:
    bucket: Bucket
    prefix: str
    """The start of the folder's keys, with its last "/"."""

    def url(self) -> str:
        return self.bucket.url(self.prefix)

    def staging(self, token: str) -> str:
        return f"{self.prefix}{HIDDEN}{token}/"

    def staged_key(self, token: str, name: str) -> str:
        return f"{self.staging(token)}{name}{STAGED}"

    def staged_files(self, commit: Commit) -> list[FileInfo] | None:
        """An unsettled commit's files, under the keys that they will have. None if any is missing."""
        staged = {info.path: info for info in self.bucket.scan(self.staging(commit.token))}
        keys = {name: self.staged_key(commit.token, name) for name in (*commit.parts, SUCCESS)}
        if not all(key in staged for key in keys.values()):
            return None
        return [staged[key]._replace(path=self.prefix + name) for name, key in keys.items()]

    def lost_parts_message(self) -> str:
        return f"{self.url()} has lost some of its parts: write it again"

    def read_commit(self) -> tuple[Commit, str] | tuple[None, None]:
        """The folder's commit and its ETag."""
        try:
            content, etag = self.bucket.get(self.prefix + _COMMIT)
            fields = json.loads(content)
            return Commit(**fields | {"parts": tuple(fields["parts"])}), etag
        except FileNotFoundError:
            return None, None
        except (ValueError, TypeError, KeyError):
            raise StoreError(f"{self.url()}{_COMMIT} is damaged: delete the folder") from None

    def write_commit(self, commit: Commit, old_etag: str | None) -> str | None:
        """A conditional write, as in `Bucket.swap`. Returns the new ETag, or None if it was refused."""
        content = json.dumps(asdict(replace(commit, renewal=os.urandom(8).hex()))).encode()
        return self.bucket.swap(self.prefix + _COMMIT, old_etag, content)


def token_of(parts: Sequence[Part]) -> str:
    """An ID that depends on the parts alone, so that a restarted master resumes the same commit."""
    sources = [(part.name, part.path) for part in parts]
    return hashlib.sha256(repr(sources).encode() if parts else os.urandom(16)).hexdigest()[:24]
