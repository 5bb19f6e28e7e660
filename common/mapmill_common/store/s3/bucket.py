"""The few requests that mapmill makes of an S3 bucket, with S3's errors turned into ours."""

import errno
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any, BinaryIO, TypeVar

from mapmill_common.errors import AccessDenied, RequestFailed, StoreError
from mapmill_common.store.base import FileInfo
from mapmill_common.store.ranges import changed, os_error
from mapmill_common.store.s3.client import PARALLEL_REQUESTS, current_client, pause

# isort: split
# boto3 is imported after client.py, which says what to install if it is missing.
from boto3.s3.transfer import TransferConfig
from botocore import exceptions

T = TypeVar("T")

_KEYS_PER_DELETE = 1_000
_ONE_REQUEST_BYTES = 64 << 20
_TRANSFER = TransferConfig(multipart_threshold=_ONE_REQUEST_BYTES, use_threads=False)
_CUT_SHORT = (exceptions.IncompleteReadError, exceptions.ResponseStreamingError, exceptions.ReadTimeoutError)
_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
# Error codes that have the status 403 although nothing is wrong with the credentials.
_OTHER_REFUSALS = {
    "InvalidObjectState": "the object is archived, as in Glacier; restore it first",
    "RequestTimeTooSkewed": "this machine's clock is too far from the server's; set it right",
}


class Bucket:
    """Safe to share between threads. The `path` of each FileInfo is a key, and its `version` an ETag."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._has_keys = True
        with self._errors("", "sts:AssumeRole"):
            self._s3, self._tries, self._has_keys = current_client()

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def head(self, key: str) -> FileInfo | None:
        try:
            answer = self._read(key, partial(self._s3.head_object, Bucket=self.name, Key=key))
        except FileNotFoundError:
            return None
        return FileInfo(
            key, answer["ContentLength"], answer["ETag"], False, answer["LastModified"].timestamp()
        )

    def scan(self, prefix: str, deep: bool = False, page_size: int = 1_000) -> Iterator[FileInfo]:
        """The objects under a prefix. Unless `deep`, each subfolder is one entry that ends in "/"."""
        options = {} if deep else {"Delimiter": "/"}
        with self._errors(prefix, "s3:ListBucket"):
            pages = self._s3.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.name, Prefix=prefix, MaxKeys=page_size, **options):
                for item in page.get("Contents", ()):
                    if not item["Key"].startswith(prefix):
                        raise StoreError(
                            f"{self.url(prefix)}: this server takes keys for paths, and answered "
                            f"with {item['Key']!r}; write the location as it does"
                        )
                    yield FileInfo(
                        item["Key"], item["Size"], item["ETag"], False, item["LastModified"].timestamp()
                    )
                for item in page.get("CommonPrefixes", ()):
                    yield FileInfo(item["Prefix"], 0, "", True)

    def is_listed(self, key: str) -> bool | None:
        """Whether a listing shows this object, or None if that listing is not allowed."""
        try:
            first = next(self.scan(key, deep=True, page_size=1), None)
        except AccessDenied:
            return None
        return first is not None and first.path == key

    def get(self, key: str, byte_range: str = "", etag: str = "") -> tuple[bytes, str]:
        """The bytes and the ETag. A range is as in HTTP: "0-9", or "-10" for the last ten."""
        return self._read(key, partial(self._get, key, byte_range, etag))

    def _get(self, key: str, byte_range: str, etag: str) -> tuple[bytes, str]:
        options = {"Range": f"bytes={byte_range}"} if byte_range else {}
        if etag:
            options["IfMatch"] = etag
        for tries_made in count(1):
            try:
                answer = self._s3.get_object(Bucket=self.name, Key=key, **options)
            except exceptions.ClientError as error:
                if _status(error) == 412:
                    raise changed(self.url(key)) from None
                if _status(error) != 416:
                    raise
                break
            try:
                return answer["Body"].read(), answer["ETag"]
            except _CUT_SHORT:  # boto3 retries a request, but not the reading of its answer
                if tries_made >= self._tries:
                    raise
                time.sleep(pause(tries_made))
        return b"", etag  # the range lies past the end

    def _read(self, key: str, request: Callable[[], T]) -> T:
        """If the credentials may not list the whole bucket, S3 can answer 403 for a missing object."""
        try:
            with self._errors(key, "s3:GetObject"):
                return request()
        except AccessDenied:
            is_listed = self.is_listed(key)
            if is_listed is None:
                raise
        if not is_listed:
            raise os_error(errno.ENOENT, self.url(key))
        with self._errors(key, "s3:GetObject"):  # The object may have been written just now.
            return request()

    def put(self, key: str, file: BinaryIO) -> None:
        with self._errors(key, "s3:PutObject"):
            self._s3.upload_fileobj(file, self.name, key, Config=_TRANSFER)

    def swap(self, key: str, old_etag: str | None, content: bytes) -> str | None:
        """Write only over `old_etag`, or with None only a new object. Returns the ETag, or None if refused.

        A refused or failed write may still have happened, in a try whose answer was lost.
        """
        condition = {"IfMatch": old_etag} if old_etag else {"IfNoneMatch": "*"}
        with self._errors(key, "s3:PutObject"):
            try:
                return str(self._s3.put_object(Bucket=self.name, Key=key, Body=content, **condition)["ETag"])
            except exceptions.ClientError as error:
                if _status(error) not in (404, 412):
                    raise
        return None

    def copy(self, source_bucket: str, source_key: str, key: str) -> None:
        source = {"Bucket": source_bucket, "Key": source_key}
        # Only with this directive may an object be copied onto itself, which is how it is touched.
        with self._errors(key, "s3:GetObject and s3:PutObject"):
            self._s3.copy(source, self.name, key, {"MetadataDirective": "REPLACE"}, Config=_TRANSFER)

    def delete(self, keys: Sequence[str]) -> None:
        for first in range(0, len(keys), _KEYS_PER_DELETE):
            batch = keys[first : first + _KEYS_PER_DELETE]
            left = self._delete_together(batch) if len(batch) > 1 else batch
            if left:
                self._delete_one(left[0])  # If the first is refused, the others need not be tried.
                with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
                    list(pool.map(self._delete_one, left[1:]))

    def _delete_together(self, keys: Sequence[str]) -> Sequence[str]:
        """Delete many objects in one request, and return the keys that are left.

        Some servers lack this request, want a Content-MD5 that boto3 no longer sends, or allow it only to
        credentials that may write in the whole bucket. Every server can delete one object at a time.
        """
        objects = [{"Key": key} for key in keys]
        with self._errors(keys[0], "s3:DeleteObject"), suppress(exceptions.ClientError):
            answer = self._s3.delete_objects(Bucket=self.name, Delete={"Objects": objects, "Quiet": True})
            return [refusal["Key"] for refusal in answer.get("Errors", ())]
        return keys

    def _delete_one(self, key: str) -> None:
        with suppress(FileNotFoundError), self._errors(key, "s3:DeleteObject"):
            self._s3.delete_object(Bucket=self.name, Key=key)

    def delete_under(self, prefix: str) -> None:
        self.delete([info.path for info in self.scan(prefix, deep=True)])

    @contextmanager
    def _errors(self, key: str, permission: str) -> Iterator[None]:
        url = self.url(key)
        try:
            yield
        except exceptions.ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            if code == "NoSuchBucket":
                raise StoreError(f"{url}: there is no bucket {self.name!r}") from None
            if code in _OTHER_REFUSALS:
                raise StoreError(f"{url}: {_OTHER_REFUSALS[code]} ({code})") from None
            if _status(error) == 404:
                raise os_error(errno.ENOENT, url) from None
            if _status(error) not in (401, 403):
                raise RequestFailed(f"{url}: {error}") from None
            if self._has_keys:
                raise AccessDenied(
                    f"{url}: {error}; check {_KEYS}, and that they allow {permission}"
                ) from None
            raise AccessDenied(
                f"{url}: no AWS keys were found, and {permission} is not open to the public; set {_KEYS}"
            ) from None
        except exceptions.BotoCoreError as error:
            raise RequestFailed(f"{url}: {error}") from None


def _status(error: Any) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
