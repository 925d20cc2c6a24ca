"""Objects on S3, or on any server that speaks its protocol.

Failures are raised as the OSError that a folder would give, so that callers handle both alike.
"""

import errno
import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from doctta_platform.errors import UserError

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

SCHEME = "s3://"

# With botocore's backoff, this waits out an outage of about two minutes.
_PATIENT_ATTEMPTS = 17
_MOST_DELETED_AT_ONCE = 1000
_MISSING = ("NoSuchKey", "404")
_LOST_THE_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_making_client = threading.Lock()


@dataclass(frozen=True, order=True)
class S3Path:
    """It has those of `pathlib.Path`'s members that make sense for objects."""

    bucket: str
    key: str = ""

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str) -> "S3Path":
        return S3Path(self.bucket, self.prefix + name)

    @property
    def prefix(self) -> str:
        """With its slash, so that `acme` does not take in `acme-2`."""
        return f"{self.key}/" if self.key else ""

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def parent(self) -> "S3Path":
        return S3Path(self.bucket, self.key.rpartition("/")[0])

    def is_file(self) -> bool:
        try:
            self.size()
        except FileNotFoundError:
            return False
        return True

    def size(self) -> int:
        with self._client() as client:
            return client.head_object(**self._names)["ContentLength"]

    def read_bytes(self) -> bytes:
        return self.read_tagged()[0]

    def read_tagged(self) -> tuple[bytes, str]:
        with self._client() as client:
            answer = client.get_object(**self._names)
            return answer["Body"].read(), answer["ETag"]

    def read_range(self, start: int, end: int) -> bytes:
        with self._client() as client:
            return client.get_object(**self._names, Range=f"bytes={start}-{end - 1}")["Body"].read()

    def open(self, mode: str = "rb") -> "_RangeReader":
        return _RangeReader(self)

    def unlink(self, missing_ok: bool = True) -> None:
        with self._client() as client:
            client.delete_object(**self._names)

    def swap(self, tag: str | None, content: bytes) -> bool:
        condition: dict[str, Any] = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        with self._client() as client:
            try:
                client.put_object(**self._names, Body=content, **condition)
            except client.exceptions.ClientError as error:
                if error.response["Error"]["Code"] not in _LOST_THE_RACE:
                    raise
                # If an answer was lost, the write that we lost to may be our own first try.
                was_retried = bool(error.response["ResponseMetadata"].get("RetryAttempts"))
                return was_retried and self.is_file() and self.read_bytes() == content
        return True

    def upload(self, file: Path) -> None:
        from s3transfer.manager import TransferManager

        with self._client() as client, TransferManager(client) as transfers:
            transfers.upload(str(file), self.bucket, self.key).result()

    def download(self, file: Path) -> None:
        with self._client() as client:
            client.download_file(self.bucket, self.key, str(file))

    def children(self) -> Iterator[str]:
        for page in self._pages(Delimiter="/"):
            keys = [one["Prefix"] for one in page.get("CommonPrefixes", ())]
            keys += [one["Key"] for one in page.get("Contents", ())]
            yield from filter(None, (key.removeprefix(self.prefix).rstrip("/") for key in keys))

    def objects(self) -> Iterator[tuple[str, int, float]]:
        """At any depth: each one's name from here, its size, and when it was written."""
        for page in self._pages():
            for one in page.get("Contents", ()):
                name = one["Key"].removeprefix(self.prefix)
                yield name, one["Size"], one["LastModified"].timestamp()

    def remove_all(self) -> None:
        keys = iter([self.prefix + name for name, _, _ in self.objects()])
        with self._client() as client:
            while batch := list(islice(keys, _MOST_DELETED_AT_ONCE)):
                answer = client.delete_objects(
                    Bucket=self.bucket, Delete={"Objects": [{"Key": key} for key in batch]}
                )
                for error in answer.get("Errors", ()):
                    raise PermissionError(f"cannot delete {error['Key']}: {error['Message']}")

    def unfinished_uploads(self) -> Iterator[tuple["S3Path", str, float | None]]:
        """Their parts are billed, but no listing of objects shows them."""
        with self._client() as client:
            pages = client.get_paginator("list_multipart_uploads")
            for page in pages.paginate(Bucket=self.bucket, Prefix=self.prefix):
                for one in page.get("Uploads", ()):
                    begun = one["Initiated"].timestamp() if "Initiated" in one else None
                    yield S3Path(self.bucket, one["Key"]), one["UploadId"], begun

    def abort_upload(self, upload: str) -> None:
        with self._client() as client:
            client.abort_multipart_upload(**self._names, UploadId=upload)

    def check_reachable(self) -> None:
        """Fails in seconds. Every other request is patient, to ride out an outage."""
        with self._client(attempts=2) as client:
            client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix, MaxKeys=1)

    @property
    def _names(self) -> dict[str, Any]:
        return {"Bucket": self.bucket, "Key": self.key}

    def _pages(self, **options: Any) -> Iterator[Any]:
        with self._client() as client:
            pages = client.get_paginator("list_objects_v2")
            yield from pages.paginate(Bucket=self.bucket, Prefix=self.prefix, **options)

    @contextmanager
    def _client(self, attempts: int = _PATIENT_ATTEMPTS) -> Iterator["S3Client"]:
        from botocore import exceptions
        from s3transfer.exceptions import RetriesExceededError

        settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
        try:
            with _making_client:
                client = _client_for(os.getpid(), settings, attempts)
            yield client
        except exceptions.ClientError as error:
            raise self._as_os_error(error.response) from None
        except exceptions.NoCredentialsError:
            raise PermissionError(
                f"{self}: this machine has no AWS credentials; set AWS_PROFILE or"
                " AWS_ACCESS_KEY_ID, or AWS_EC2_METADATA_DISABLED=false to use an instance role"
            ) from None
        except (exceptions.ParamValidationError, exceptions.ProfileNotFound) as error:
            raise UserError(f"{self}: {' '.join(str(error).split())[:200]}") from None
        except (exceptions.BotoCoreError, RetriesExceededError) as error:
            raise ConnectionError(f"cannot reach {self}: {error}") from None

    def _as_os_error(self, response: Any) -> Exception:
        code, message = (response["Error"].get(key) for key in ("Code", "Message"))
        if code == "NoSuchBucket":
            return UserError(f"there is no bucket {self.bucket}; check it and AWS_ENDPOINT_URL")
        if code in _MISSING:
            return FileNotFoundError(errno.ENOENT, "No such object", str(self))
        refused = response["ResponseMetadata"].get("HTTPStatusCode") in (401, 403)
        return (PermissionError if refused else OSError)(f"{self}: {code}: {message}")


@cache
def _client_for(process: int, settings: frozenset[tuple[str, str]], attempts: int) -> "S3Client":
    """Made anew in a forked process, and when the AWS_ variables change."""
    import boto3
    import botocore.session
    from botocore.config import Config
    from botocore.utils import conditionally_calculate_md5

    session = botocore.session.get_session()
    # Left alone, botocore asks the cloud's metadata address whenever it finds no credentials.
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        session.get_component("credential_provider").remove("iam-role")
    config = Config(
        retries={"mode": "standard", "total_max_attempts": attempts},
        connect_timeout=5,
        read_timeout=30,
        # Many compatible servers lack AWS's newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        client = boto3.Session(botocore_session=session).client("s3", config=config)
    except ValueError as error:
        raise UserError(f"{error}; check AWS_ENDPOINT_URL and AWS_DEFAULT_REGION") from None
    # Without Content-MD5, SeaweedFS stores an empty object when a writer dies after the headers.
    add_md5: Any = conditionally_calculate_md5
    for operation in ("PutObject", "UploadPart"):
        client.meta.events.register(f"before-call.s3.{operation}", add_md5)
    return client


class _RangeReader(io.RawIOBase):
    """Fetches only what is read, so Parquet's unwanted columns never leave the server."""

    def __init__(self, path: S3Path) -> None:
        self._path, self._size, self._place = path, path.size(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def read(self, size: int = -1) -> bytes:
        start = self._place
        self._place = self._size if size < 0 else min(start + size, self._size)
        return self._path.read_range(start, self._place) if self._place > start else b""
