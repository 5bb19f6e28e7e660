"""The few requests that mapmill makes of an S3 bucket, with S3's errors turned into ours."""

import errno
import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

from mapmill_common.errors import StoreError
from mapmill_common.store.base import FileInfo
from mapmill_common.store.ranges import changed, os_error

try:
    import boto3
    from boto3.s3.transfer import TransferConfig
    from botocore import exceptions
    from botocore.config import Config
except ImportError as error:
    raise StoreError("s3:// needs boto3: pip install 'mapmill[s3]', wherever mapmill runs") from error

PARALLEL_REQUESTS = 8
_TRIES = 6
_KEYS_PER_DELETE = 1_000
_ONE_REQUEST_BYTES = 64 << 20
_TRANSFER = TransferConfig(multipart_threshold=_ONE_REQUEST_BYTES, use_threads=False)
_CUT_SHORT = (exceptions.IncompleteReadError, exceptions.ResponseStreamingError, exceptions.ReadTimeoutError)
_KEYS_ADVICE = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what these keys may do"


@functools.lru_cache(maxsize=4)
def _client(aws_variables: frozenset[tuple[str, str]]) -> Any:
    """Making one takes a tenth of a second, so it is kept for as long as the settings stay the same."""
    retries: dict[str, Any] = {"mode": os.environ.get("AWS_RETRY_MODE", "standard")}
    if "AWS_MAX_ATTEMPTS" not in os.environ:
        retries["total_max_attempts"] = _TRIES
    config = Config(retries=retries, connect_timeout=10, max_pool_connections=4 * PARALLEL_REQUESTS)
    return boto3.Session().client("s3", config=config)


class Bucket:
    """Safe to share between threads. The `path` of each FileInfo is a key, and its `version` an ETag."""

    def __init__(self, name: str) -> None:
        self.name = name
        with self._errors(""):
            self._s3 = _client(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def head(self, key: str) -> FileInfo | None:
        try:
            with self._errors(key):
                answer = self._s3.head_object(Bucket=self.name, Key=key)
        except FileNotFoundError:
            return None
        return FileInfo(
            key, answer["ContentLength"], answer["ETag"], False, answer["LastModified"].timestamp()
        )

    def scan(self, prefix: str, deep: bool = False, page_size: int = 1_000) -> Iterator[FileInfo]:
        """The objects under a prefix. Unless `deep`, those in a subfolder are one entry that ends in "/"."""
        options = {} if deep else {"Delimiter": "/"}
        with self._errors(prefix):
            pages = self._s3.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.name, Prefix=prefix, MaxKeys=page_size, **options):
                for item in page.get("Contents", ()):
                    yield FileInfo(
                        item["Key"], item["Size"], item["ETag"], False, item["LastModified"].timestamp()
                    )
                for item in page.get("CommonPrefixes", ()):
                    yield FileInfo(item["Prefix"], 0, "", True)

    def get(self, key: str, byte_range: str = "", etag: str = "") -> tuple[bytes, str]:
        """The bytes and the ETag. A range is as in HTTP: "0-9", or "-10" for the last ten."""
        options = {"Range": f"bytes={byte_range}"} if byte_range else {}
        if etag:
            options["IfMatch"] = etag
        with self._errors(key):
            for tries_left in reversed(range(_TRIES)):
                try:
                    answer = self._s3.get_object(Bucket=self.name, Key=key, **options)
                    return answer["Body"].read(), answer["ETag"]
                except _CUT_SHORT:  # boto3 retries a request, but not the reading of its answer
                    if not tries_left:
                        raise
                except exceptions.ClientError as error:
                    if _status(error) == 412:
                        raise changed(self.url(key)) from None
                    if _status(error) != 416:
                        raise
                    break
        return b"", etag  # the range lies past the end

    def put(self, key: str, file: BinaryIO) -> None:
        with self._errors(key):
            self._s3.upload_fileobj(file, self.name, key, Config=_TRANSFER)

    def swap(self, key: str, old_etag: str | None, content: bytes) -> str | None:
        """Write only over that ETag, or with None only a new object. Gives the new ETag, if it wrote."""
        condition = {"IfMatch": old_etag} if old_etag else {"IfNoneMatch": "*"}
        with self._errors(key):
            try:
                return str(self._s3.put_object(Bucket=self.name, Key=key, Body=content, **condition)["ETag"])
            except exceptions.ClientError as error:
                if _status(error) not in (404, 409, 412):
                    raise
        # A request that was repeated because its answer got lost is refused by its own first try.
        try:
            found, etag = self.get(key)
        except FileNotFoundError:
            return None
        return etag if found == content else None

    def copy(self, source_bucket: str, source_key: str, key: str) -> None:
        source = {"Bucket": source_bucket, "Key": source_key}
        # Only with this directive may an object be copied onto itself, which is how it is touched.
        with self._errors(key):
            self._s3.copy(source, self.name, key, {"MetadataDirective": "REPLACE"}, Config=_TRANSFER)

    def delete(self, keys: Sequence[str]) -> None:
        for first in range(0, len(keys), _KEYS_PER_DELETE):
            objects = [{"Key": key} for key in keys[first : first + _KEYS_PER_DELETE]]
            with self._errors(keys[first]):
                answer = self._s3.delete_objects(Bucket=self.name, Delete={"Objects": objects, "Quiet": True})
            for refusal in answer.get("Errors", ()):
                raise StoreError(f"cannot delete {self.url(refusal['Key'])}: {refusal.get('Message')}")

    def delete_under(self, prefix: str) -> None:
        self.delete([info.path for info in self.scan(prefix, deep=True)])

    @contextmanager
    def _errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            if error.response.get("Error", {}).get("Code") == "NoSuchBucket":
                raise StoreError(f"{self.url(key)}: there is no bucket {self.name!r}") from None
            if _status(error) == 404:
                raise os_error(errno.ENOENT, self.url(key)) from None
            advice = f"; {_KEYS_ADVICE}" if _status(error) in (401, 403) else ""
            raise StoreError(f"{self.url(key)}: {error}{advice}") from None
        except exceptions.NoCredentialsError:
            raise StoreError(f"{self.url(key)}: no AWS keys were found; {_KEYS_ADVICE}") from None
        except exceptions.BotoCoreError as error:
            raise StoreError(f"{self.url(key)}: {error}") from None


def _status(error: Any) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
