"""Files on a web server, which here knows no ranges and no times."""

import base64
import gzip
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fimdist
from fimdist.errors import InputError
from fimdist.sources.read import read
from tests.sources.reading import bag, baskets


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        if self.path not in self.server.pages:
            return self.send_error(404)
        content, headers = self.server.pages[self.path]
        self.send_response(200)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        return self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.requests = {}, []

        def serve(path, content, headers=()):
            server.pages[path] = content, dict(headers)
            return f"http://127.0.0.1:{server.server_port}{path}"

        serve.requests = server.requests
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield serve
        server.shutdown()


def as_parquet():
    pq.write_table(pa.table({"items": [["1", "2"], ["2"]]}), content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("path", ["/a", "/a%20b.dat?x=1&sig=a%2Fb*", "/?id=[1]"])
@pytest.mark.parametrize(
    "content", [b"1 2\n2\n", gzip.compress(b"1 2\n2\n"), as_parquet()], ids=len
)
def test_any_file_with_or_without_its_length(serve, path, content):
    assert baskets(serve(path, content)) == bag(["12", "2"])
    assert baskets(serve(path, content, {"Content-Length": len(content)})) == bag(["12", "2"])


def test_a_file_that_changed_but_kept_its_size_is_mined_again(serve, tmp_path):
    def items(source, **options):
        found = fimdist.mine(source, min_count=2, out=tmp_path / "r", **options)
        return found.to_arrow()["items"].to_pylist()

    url = serve("/a.dat", b"1 2\n2\n")
    kept = read(url)
    assert items(kept) == [["2"]] and len(serve.requests) == 1
    assert items(url) == [["2"]]
    serve("/a.dat", b"1 2\n1\n")
    assert items(url, overwrite=True) == [["1"]]
    serve("/a.dat", b"3 2\n3\n")
    assert items(kept, overwrite=True) == [["3"]]


def test_a_file_system_without_times_is_known_by_content():
    memory = pytest.importorskip("fsspec").filesystem("memory")
    prints = []
    for content in (b"1 2\n", b"1 2\n", b"1 3\n"):
        memory.pipe("/timeless.dat", content)
        prints.append(read("memory://timeless.dat").fingerprint())
    assert prints[0] == prints[1] != prints[2]


def test_a_password_is_sent_but_never_shown(serve):
    url = serve("/a.dat?key=secret", b"1\n").replace("//", "//me:se%40cret@")
    assert "cret" not in repr(read(url))
    assert serve.requests[0]["Authorization"] == f"Basic {base64.b64encode(b'me:se@cret').decode()}"
    with pytest.raises(InputError, match=r"download http://127\.0\.0\.1:\d+/b\.dat: .*404"):
        read(url.replace("a.dat", "b.dat"))


@pytest.mark.parametrize(
    ("content", "headers", "message"),
    [
        (b"1 2\n", {"Content-Length": 9}, "broke off"),
        (b"9\r\n1 2\n", {"Transfer-Encoding": "chunked"}, "cannot download"),
        (b"\n<!DOCTYPE html>\n<p>Sign in", {"Content-Type": "text/html"}, "is a web page"),
    ],
)
def test_refuses(serve, content, headers, message):
    with pytest.raises(InputError, match=message):
        read(serve("/a.dat", content, headers))
