"""S3 as it can be: credentials that reach only a prefix, and bursts of SlowDown."""

import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fimdist.errors import RunError
from fimdist.runtime import retries, urls
from fimdist.runtime.locations import unique_token
from tests.runtime.s3 import BUCKET, S3
from tests.store.jobs import make, read

REFUSALS = {403: b"AccessDenied", 503: b"SlowDown"}


class Proxy(BaseHTTPRequestHandler):
    """Passes requests on to the S3 server, unless `server.refuse` gives a status for them."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers["Transfer-Encoding"] == "chunked":
            size = int(line := self.rfile.readline(), 16)
            body += line + self.rfile.read(size + len(b"\r\n"))
            if not size:
                break
        if status := self.server.refuse(self.command, self.path):
            answer = b"<Error><Code>%s</Code><Message>no</Message></Error>" % REFUSALS[status]
            headers = [("Content-Length", len(answer))]
        else:
            upstream = HTTPConnection("127.0.0.1", self.server.upstream)
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            status, answer = response.status, response.read()
            headers = [each for each in response.getheaders() if each[0] != "Transfer-Encoding"]
            headers += (
                [] if response.getheader("Content-Length") else [("Content-Length", len(answer))]
            )
            upstream.close()
        self.send_response_only(status)
        for header in [*headers, ("Connection", "close")]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else answer)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET


@pytest.fixture
def proxy(s3):
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.upstream, server.prefix = s3.port, unique_token()
        server.out = S3(server.server_port).url(f"{server.prefix}/out")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def slow_down(times, word):
    """Refuses the first uploads of the files that have this word in their path."""
    left = iter(range(times))
    return lambda method, path: 503 * (method != "HEAD" and word in path and next(left, -1) >= 0)


def test_credentials_need_reach_only_the_parent_of_out(proxy):
    def refuse(method, path):
        is_deletion = method == "POST" and path.rstrip("=").endswith("?delete")  # of many keys
        is_within = path.startswith(f"/{BUCKET}/{proxy.prefix}") or f"prefix={proxy.prefix}" in path
        return 0 if is_within or is_deletion else 403

    proxy.refuse = refuse
    make(proxy.out, [1, 2])
    make(proxy.out, [3], overwrite=True)
    assert read(proxy.out) == [3]


def test_a_request_of_the_driver_is_tried_more_than_three_times(proxy):
    proxy.refuse = slow_down(3, "_manifest")
    make(proxy.out, [1])
    assert read(proxy.out) == [1]


def test_a_task_is_tried_again_and_a_store_that_stays_busy_loses_no_work(proxy, monkeypatch):
    monkeypatch.setattr(urls, "S3_ATTEMPTS", 1)
    monkeypatch.setattr(retries, "PAUSES_SECONDS", (0, 0))
    proxy.refuse = slow_down(99, "parts/part-2")
    with pytest.raises(RunError, match=r"stays busy.*SLOW_DOWN"):
        make(proxy.out, [1, 2])
    proxy.refuse = slow_down(2, "parts/part-2")
    assert make(proxy.out, [1, 2]).tasks_resumed == 1
    assert read(proxy.out) == [1, 2]
