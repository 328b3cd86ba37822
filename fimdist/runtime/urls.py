"""What a URL names: a local path, or a `pyarrow.fs` file system and a path within it."""

import os
import re
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

URL = re.compile(r"[a-zA-Z][\w+.-]+://")

# pyarrow's own file systems. Any other scheme goes through fsspec. A secret key may hold a slash,
# and a question mark with no option after it is a glob's.
_ARROW_URL = re.compile(
    r"(?P<root>(?:s3|gs|gcs|abfss?|hdfs|viewfs)://(?:[^/:@]*:[^@]*@)?[^/?]*)"
    r"(?P<path>.*?)(?P<query>\?\w+=[^?]*)?",
    re.IGNORECASE | re.DOTALL,
)
# As in RFC 8089: file:///a, file://localhost/a, and Hadoop's file:/a.
_FILE_URL = re.compile(r"file:(?://(?:localhost(?=/))?|(?=/))(.*)", re.IGNORECASE | re.DOTALL)

# pyarrow's 3 attempts are over within 3 s. With 7, the random pauses add up to 25 s on average.
S3_ATTEMPTS = 7


def local_path(text: str) -> str | None:
    """The path that a path or a file URL stands for. None for any other URL."""
    if not (match := _FILE_URL.fullmatch(text)):
        return None if URL.match(text) else text
    path = unquote(match[1], errors="surrogateescape")
    if os.name != "nt":
        return path
    if re.match(r"/?[a-zA-Z]:", path):
        return path.removeprefix("/")
    return path if path.startswith("/") else f"//{path}"  # It begins with a file server's name.


@cache
def connect(url: str) -> tuple["FileSystem", str]:
    """The file system of a URL, and the path within it. The empty URL gives the local one."""
    from pyarrow import fs

    if not url:
        return fs.LocalFileSystem(), ""
    if not (match := _ARROW_URL.fullmatch(url)):
        import fsspec

        filesystem, path = fsspec.url_to_fs(url)
        return fs.PyFileSystem(fs.FSSpecHandler(filesystem)), path
    # A key is taken as it stands, as by the stores' own tools: Spark writes %3A into keys.
    root, query = (quote(match[part] or "", safe="%/:?&=@+*") for part in ("root", "query"))
    # Background uploads would queue in memory without limit.
    if root.startswith("abfs"):
        query += f"{'&' if query else '?'}background_writes=false"
    filesystem, path = fs.FileSystem.from_uri(root + quote(match["path"]) + query)
    if filesystem.type_name == "s3":  # Its URLs take neither option.
        _, (options,) = filesystem.__reduce__()
        retries = fs.AwsStandardS3RetryStrategy(max_attempts=S3_ATTEMPTS)
        filesystem = fs.S3FileSystem(
            **options | {"background_writes": False, "retry_strategy": retries}
        )
    return filesystem, path
