"""Objects on S3, or on any server that speaks its protocol.

Failures are raised as the OSError that a folder would give, so that callers handle both alike.
"""

import errno
import io
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from doctta_platform.errors import UserError
from doctta_platform.filesystem.outages import OUTAGES

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

SCHEME = "s3://"

# So that one failed part does not start a large transfer again.
_ATTEMPTS_AT_A_PART = 3
_FIRST_CONTACT_SECONDS = 1
_LONGEST_SILENCE_SECONDS = 30
_MOST_DELETED_AT_ONCE = 1000
_MISSING = ("NoSuchKey", "404")
_LOST_THE_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
# The last three are of an upload that was cut off, or whose last answer was lost.
_PASSING = (
    "InternalError", "SlowDown", "RequestTimeout", "BadDigest", "IncompleteBody", "NoSuchUpload"
)  # fmt: skip
_making_client = threading.Lock()

T = TypeVar("T")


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
        return self.size_and_date()[0]

    def size_and_date(self) -> tuple[int, float]:
        head = self._ask(lambda client: client.head_object(**self._names))
        return head["ContentLength"], head["LastModified"].timestamp()

    def read_bytes(self) -> bytes:
        return self.read_tagged()[0]

    def read_tagged(self) -> tuple[bytes, str]:
        return self._get()

    def read_range(self, start: int, end: int) -> bytes:
        return self._get(Range=f"bytes={start}-{end - 1}")[0]

    def open(self, mode: str = "rb") -> "_RangeReader":
        return _RangeReader(self)

    def unlink(self, missing_ok: bool = True) -> None:
        self._ask(lambda client: client.delete_object(**self._names))

    def swap(self, tag: str | None, content: bytes) -> bool:
        condition: dict[str, Any] = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        tries = 0

        def put(client: "S3Client") -> bool:
            nonlocal tries
            tries += 1
            try:
                client.put_object(**self._names, Body=content, **condition)
            except client.exceptions.ClientError as error:
                if error.response["Error"]["Code"] not in _LOST_THE_RACE:
                    raise
                return False
            return True

        # If an answer was lost, the write that we lost to may be our own first try.
        return self._ask(put) or (tries > 1 and self.is_file() and self.read_bytes() == content)

    def upload(self, file: Path) -> None:
        from s3transfer.manager import TransferManager

        def send(client: "S3Client") -> None:
            with TransferManager(client) as transfers:
                transfers.upload(str(file), self.bucket, self.key).result()

        self._ask(send, _ATTEMPTS_AT_A_PART)

    def download(self, file: Path) -> None:
        self._ask(
            lambda client: client.download_file(self.bucket, self.key, str(file)),
            _ATTEMPTS_AT_A_PART,
        )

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
        while batch := list(islice(keys, _MOST_DELETED_AT_ONCE)):
            self._ask(partial(self._delete, batch))

    def unfinished_uploads(self) -> Iterator[tuple["S3Path", str, float | None]]:
        """Their parts are billed, but no listing of objects shows them."""

        def every_page(client: "S3Client") -> list[Any]:
            pages = client.get_paginator("list_multipart_uploads")
            return list(pages.paginate(Bucket=self.bucket, Prefix=self.prefix))

        for page in self._ask(every_page):
            for one in page.get("Uploads", ()):
                begun = one["Initiated"].timestamp() if "Initiated" in one else None
                yield S3Path(self.bucket, one["Key"]), one["UploadId"], begun

    def abort_upload(self, upload: str) -> None:
        def abort(client: "S3Client") -> None:
            with suppress(client.exceptions.NoSuchUpload):
                client.abort_multipart_upload(**self._names, UploadId=upload)

        self._ask(abort)

    def check_reachable(self) -> None:
        """Fails in seconds, since a mistyped address is likelier than an outage."""
        self._ask(partial(self._page, {"MaxKeys": 1}), patience=_FIRST_CONTACT_SECONDS)

    @property
    def _names(self) -> dict[str, Any]:
        return {"Bucket": self.bucket, "Key": self.key}

    def _get(self, **options: Any) -> tuple[bytes, str]:
        def whole(client: "S3Client") -> tuple[bytes, str]:
            answer = client.get_object(**self._names, **options)
            return answer["Body"].read(), answer["ETag"]

        return self._ask(whole)

    def _delete(self, keys: list[str], client: "S3Client") -> None:
        objects: Any = [{"Key": key} for key in keys]
        answer = client.delete_objects(Bucket=self.bucket, Delete={"Objects": objects})
        for error in answer.get("Errors", ()):
            kind = ConnectionError if error["Code"] in _PASSING else PermissionError
            raise kind(f"cannot delete {error['Key']}: {error['Message']}")

    def _pages(self, **options: Any) -> Iterator[Any]:
        """A paginator cannot go on after a failure."""
        while (page := self._ask(partial(self._page, options))).get("IsTruncated"):
            yield page
            options["ContinuationToken"] = page["NextContinuationToken"]
        yield page

    def _page(self, options: dict[str, Any], client: "S3Client") -> Any:
        return client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix, **options)

    def _ask(
        self, request: Callable[["S3Client"], T], attempts: int = 1, patience: float | None = None
    ) -> T:
        """Botocore's own retries end at an answer's headers, and at a quota of 35 for a client."""
        from botocore import exceptions

        try:
            client = self._client(attempts)
            return OUTAGES.ride_out(partial(request, client), _may_pass, patience)
        except exceptions.ClientError as error:
            raise self._as_os_error(error.response) from None
        except exceptions.NoCredentialsError:
            raise PermissionError(
                f"{self}: this machine has no AWS credentials; set AWS_PROFILE or"
                " AWS_ACCESS_KEY_ID, or AWS_EC2_METADATA_DISABLED=false to use an instance role"
            ) from None
        except (exceptions.ParamValidationError, exceptions.ProfileNotFound) as error:
            raise UserError(f"{self}: {' '.join(str(error).split())[:200]}") from None
        except Exception as error:
            if not isinstance(error, (exceptions.BotoCoreError, *_broken_connections())):
                raise
            raise ConnectionError(f"cannot reach {self}: {error}") from None

    def _client(self, attempts: int) -> "S3Client":
        settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
        timeout = min(OUTAGES.patience, _LONGEST_SILENCE_SECONDS)
        with _making_client:
            return _client_for(os.getpid(), settings, attempts, timeout)

    def _as_os_error(self, response: Any) -> Exception:
        code, message = (response["Error"].get(key) for key in ("Code", "Message"))
        if code == "NoSuchBucket":
            return UserError(f"there is no bucket {self.bucket}; check it and AWS_ENDPOINT_URL")
        if code in _MISSING:
            return FileNotFoundError(errno.ENOENT, "No such object", str(self))
        refused = response["ResponseMetadata"].get("HTTPStatusCode") in (401, 403)
        return (PermissionError if refused else OSError)(f"{self}: {code}: {message}")


def _may_pass(error: BaseException) -> bool:
    from botocore.exceptions import ClientError

    if isinstance(error, ClientError):
        status = error.response["ResponseMetadata"].get("HTTPStatusCode", 0)
        return status in _PASSING_STATUSES or error.response["Error"].get("Code") in _PASSING
    return isinstance(error, _broken_connections()) and "CERTIFICATE_VERIFY" not in str(error)


def _broken_connections() -> tuple[type[Exception], ...]:
    from boto3.exceptions import RetriesExceededError
    from botocore import exceptions, parsers
    from urllib3.exceptions import HTTPError

    return (
        ConnectionError,
        exceptions.ConnectionError,
        exceptions.HTTPClientError,
        exceptions.IncompleteReadError,
        parsers.ResponseParserError,
        RetriesExceededError,
        HTTPError,
    )


@cache
def _client_for(
    process: int, settings: frozenset[tuple[str, str]], attempts: int, timeout: float
) -> "S3Client":
    """Made anew in a forked process, and when the AWS_ variables change."""
    import boto3
    import botocore.session
    from botocore.config import Config

    session = botocore.session.get_session()
    # Left alone, botocore asks the cloud's metadata address whenever it finds no credentials.
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        session.get_component("credential_provider").remove("iam-role")
    config = Config(
        retries={"mode": "standard", "total_max_attempts": attempts},
        connect_timeout=5,
        read_timeout=timeout,
        # Many compatible servers lack AWS's newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        client = boto3.Session(botocore_session=session).client("s3", config=config)
    except ValueError as error:
        raise UserError(f"{error}; check AWS_ENDPOINT_URL and AWS_DEFAULT_REGION") from None
    for operation in ("PutObject", "UploadPart", "DeleteObjects"):
        client.meta.events.register(f"before-call.s3.{operation}", _check_by_md5)
    return client


def _check_by_md5(params: dict[str, Any], **others: Any) -> None:
    """The one checksum that every server knows. Older ones delete nothing without it, and
    SeaweedFS stores an empty object when a writer dies after the headers.
    """
    from botocore.utils import conditionally_calculate_md5

    params["context"].get("checksum", {}).pop("request_algorithm", None)
    conditionally_calculate_md5(params)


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
