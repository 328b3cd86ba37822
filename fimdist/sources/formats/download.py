"""A file on a web server is downloaded whole, which asks the least of the server."""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import quote, unquote, urlsplit

from fimdist.errors import InputError
from fimdist.runtime.locations import redact
from fimdist.sources.formats.file import File, chunks_of, copy_to_file

_TIMEOUT_SECONDS = 120  # for each read
# A folder or a glob is left to fsspec, which follows the links on an index page.
_ONE_FILE = re.compile(r"https?://[^*?#]*([^*?#/](#.*)?|\?.*)", re.IGNORECASE)


def is_web_file(path: object) -> bool:
    return isinstance(path, str) and bool(_ONE_FILE.fullmatch(path))


def download(url: str) -> File:
    """The copy has no time of its own, so it is known by its content."""
    from http.client import HTTPException
    from urllib import request

    name = redact(url)
    try:
        parts = urlsplit(url)
        address = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
        address = quote(address, safe="%/:?&=@+,;[]!$'()*")
        passwords = request.HTTPPasswordMgrWithPriorAuth()
        if parts.username:
            user, password = unquote(parts.username), unquote(parts.password or "")
            passwords.add_password(None, address, user, password, is_authenticated=True)
        opener = request.build_opener(request.HTTPBasicAuthHandler(passwords))
        with opener.open(address, timeout=_TIMEOUT_SECONDS) as response:
            saved_as = PurePosixPath(response.headers.get_filename() or parts.path)
            file = copy_to_file(chunks_of(response), name, "".join(saved_as.suffixes[-2:]))
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"cannot download {name}: {redact(str(error))}") from None
    if response.length:
        raise InputError(f"the download of {name} broke off; run again")
    if response.headers.get_content_type() == "text/html" and file.magic.lstrip()[:1] == b"<":
        raise InputError(f"{name} is a web page; give the address of the file itself")
    return replace(file, modified=None, sheet=unquote(parts.fragment) or None)
