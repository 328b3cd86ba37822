"""Real Dask clusters that listen on loopback only."""

import os
from contextlib import contextmanager

import pytest
from distributed import Client, LocalCluster


@contextmanager
def loopback_client(workers=2, memory_limit="2GB"):
    """A client of its own scheduler and worker processes, which is not the default client."""
    if "FIMDIST_EMULATED" in os.environ:
        pytest.skip("Dask's clock hangs under Wine, and qemu-user starts no emulated child")
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client
