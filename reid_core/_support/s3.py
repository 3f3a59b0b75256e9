"""The S3 calls whose s3fs versions would lose an error, or take a name for a pattern."""

import random
import time
from collections.abc import Sequence
from http import HTTPStatus
from itertools import count
from typing import Any

_KEYS_PER_DELETE = 1000  # S3's limit
# A conflict lasts as long as one other request. These waits add up to three seconds or so.
_CONFLICT_RETRIES = 7
_FIRST_WAIT_SECONDS = 0.05


def delete(fs: Any, paths: Sequence[str]) -> None:
    """Delete objects of one bucket, given as ``bucket/key``, or raise.

    S3 answers a bulk delete with 200 OK and a list of the keys that it refused. ``fs.rm`` ignores
    that list, and also expands ``[``, ``*`` and ``?``.
    """
    for first in range(0, len(paths), _KEYS_PER_DELETE):
        bucket = paths[first].partition("/")[0]
        keys = [{"Key": path.partition("/")[2]} for path in paths[first:][:_KEYS_PER_DELETE]]
        try:
            request = {"Objects": keys, "Quiet": True}
            answer = fs.call_s3("delete_objects", Bucket=bucket, Delete=request)
            for refused in answer.get("Errors", []):
                # On its own, a passing error is retried and a lasting one raised.
                fs.rm_file(f"{bucket}/{refused['Key']}")
        except PermissionError as error:
            raise PermissionError(
                f"The bucket {bucket} refuses to delete from the store ({error}), so what should "
                "be erased or cleared away is still there. Allow s3:DeleteObject, and run the "
                "command again."
            ) from error


def create(fs: Any, path: str, content: bytes) -> None:
    """Write an object unless there is one, in which case raise an `OSError`.

    S3 answers 409 while another request on the key is in flight, and that one may yet fail.
    """
    for attempt in count():
        try:
            fs.pipe_file(path, content, mode="create")
            return
        except OSError as error:
            status = _response(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
            if status != HTTPStatus.CONFLICT or attempt == _CONFLICT_RETRIES:
                raise
        time.sleep(random.uniform(0, _FIRST_WAIT_SECONDS * 2**attempt))


def is_archived(error: BaseException) -> bool:
    """Whether a read failed because the object is in Glacier or another archive tier."""
    return bool(_response(error).get("Error", {}).get("Code") == "InvalidObjectState")


def _response(error: BaseException) -> dict[str, Any]:
    """What the server said. s3fs raises built-in errors, caused by botocore's."""
    return getattr(error.__cause__, "response", None) or {}
