import shutil

import pytest

from fimdist.options import Resources
from fimdist.runtime.locations import unique_token
from tests.runtime.s3 import seaweedfs
from tests.runtime.shop import Shop


@pytest.fixture(params=["threads", "cluster"])
def resources(request):
    """Two workers, on each back end in turn."""
    if request.param == "cluster":
        return Resources(client=request.getfixturevalue("client"))
    return Resources(workers=2)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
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
