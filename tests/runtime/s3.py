"""A real S3-compatible server on loopback: SeaweedFS."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from pyarrow.fs import FileSelector, S3FileSystem

from fimdist.runtime.locations import locate

ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret-key"
BUCKET = "shop"


class S3(NamedTuple):
    port: int

    def url(self, path, secret=SECRET_KEY):
        options = f"endpoint_override=127.0.0.1:{self.port}&scheme=http&region=us-east-1"
        return f"s3://{ACCESS_KEY}:{secret}@{BUCKET}/{path}?{options}"


def files_under(url):
    """The paths of all files below a folder. An object store may list emptied folders too."""
    folder = locate(url)
    entries = folder.filesystem.get_file_info(FileSelector(folder.path, recursive=True))
    return [entry.path for entry in entries if entry.is_file]


@contextmanager
def seaweedfs(weed, folder):
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    services = ("master", "volume", "filer", "s3")
    flags = [f"{service}.port{grpc}" for service in services for grpc in ("", ".grpc")]
    ports = dict(zip(flags, _free_ports(len(flags)), strict=True))
    command = [
        *(weed, "server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false"),
        *("-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=32"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
        *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *(f"-{flag}={port}" for flag, port in ports.items()),
    ]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        _make_bucket(ports["s3.port"])
        yield S3(ports["s3.port"])
    finally:
        server.kill()
        server.wait()


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def _make_bucket(port):
    filesystem = S3FileSystem(
        access_key=ACCESS_KEY,
        secret_key=SECRET_KEY,
        endpoint_override=f"http://127.0.0.1:{port}",
        region="us-east-1",
        allow_bucket_creation=True,
    )
    deadline = time.monotonic() + 60
    while True:
        try:
            filesystem.create_dir(BUCKET)
            with filesystem.open_output_stream(f"{BUCKET}/ready") as stream:
                stream.write(b"yes")
            return
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
