"""The commit: the one object that says which parts an output folder in S3 holds. See s3_publishing.py.

A `folder` here is a prefix of keys, with its last "/".
"""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from mapmill_common.errors import StoreError
from mapmill_common.store.base import FileInfo, Part
from mapmill_common.store.publishing import PART_NAME, SUCCESS
from mapmill_common.store.s3.bucket import Bucket

HIDDEN = "_mapmill/"
STAGED = ".staged"
"""With this ending, no other program's glob for *.csv or *.parquet finds a staged copy."""


@dataclass(frozen=True)
class Commit:
    token: str
    parts: tuple[str, ...]
    settled: bool = False
    renewal: str = ""
    """Random, so that each write has another ETag."""


def is_published_name(name: str) -> bool:
    return name == SUCCESS or bool(PART_NAME.fullmatch(name))


def staging(folder: str, token: str) -> str:
    return f"{folder}{HIDDEN}{token}/"


def staged_key(folder: str, token: str, name: str) -> str:
    return f"{staging(folder, token)}{name}{STAGED}"


def staged_files(bucket: Bucket, folder: str, commit: Commit) -> list[FileInfo] | None:
    """What an unsettled commit has published, under the keys that it will have. None if any is missing."""
    staged = {info.path: info for info in bucket.scan(staging(folder, commit.token))}
    keys = {name: staged_key(folder, commit.token, name) for name in (*commit.parts, SUCCESS)}
    if not all(key in staged for key in keys.values()):
        return None
    return [staged[key]._replace(path=folder + name) for name, key in keys.items()]


def lost_parts(bucket: Bucket, folder: str) -> str:
    return f"{bucket.url(folder)} has lost some of its parts: write it again"


def read_commit(bucket: Bucket, folder: str) -> tuple[Commit, str] | tuple[None, None]:
    """The folder's commit and its ETag."""
    try:
        content, etag = bucket.get(_commit_key(folder))
        fields = json.loads(content)
        return Commit(**fields | {"parts": tuple(fields["parts"])}), etag
    except FileNotFoundError:
        return None, None
    except (ValueError, TypeError, KeyError):
        raise StoreError(f"{bucket.url(_commit_key(folder))} is damaged: delete the folder") from None


def write_commit(bucket: Bucket, folder: str, commit: Commit, old_etag: str | None) -> str | None:
    """As `Bucket.swap`."""
    content = json.dumps(asdict(replace(commit, renewal=os.urandom(8).hex()))).encode()
    return bucket.swap(_commit_key(folder), old_etag, content)


def token_of(parts: Sequence[Part]) -> str:
    """The same when a restarted master publishes the same job again, which then goes on where it stopped."""
    sources = [(part.name, part.path) for part in parts]
    return hashlib.sha256(repr(sources).encode() if parts else os.urandom(16)).hexdigest()[:24]


def _commit_key(folder: str) -> str:
    return f"{folder}{HIDDEN}commit"
