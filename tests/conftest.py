"""Fixtures that all tests share."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from fimdist.options import Resources
from fimdist.runtime.locations import unique_token
from tests.runtime.s3 import seaweedfs

# The first example of a test may compile kernels, so no example has a time limit.
settings.register_profile(
    "fimdist",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("fimdist")

# Or S3 clients, here and in child processes, would ask the cloud's metadata address.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def data():
    """The folder of real data that FIMDIST_DATA names."""
    if not os.environ.get("FIMDIST_DATA"):
        pytest.skip("FIMDIST_DATA does not name the folder of real data")
    return Path(os.environ["FIMDIST_DATA"])


@pytest.fixture(scope="session")
def client():
    """A real scheduler and two worker processes. It is used only where a test passes it."""
    from tests.clusters import loopback_client

    with loopback_client() as client:
        yield client


@pytest.fixture(params=["threads", "cluster"])
def resources(request):
    """Two workers, on each back end in turn."""
    if request.param == "cluster":
        return Resources(client=request.getfixturevalue("client"))
    return Resources(workers=2)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    from tests.runtime.shop import Shop

    return Shop.create(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    weed = shutil.which("weed") or pytest.skip("SeaweedFS's `weed` is not on PATH")
    with seaweedfs(weed, tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    """Gives the path or URL for a name in an empty folder, on disk and on S3 in turn."""
    if request.param == "disk":
        return lambda name: str(tmp_path / name)
    server, folder = request.getfixturevalue("s3"), unique_token()
    return lambda name: server.url(f"{folder}/{name}")
