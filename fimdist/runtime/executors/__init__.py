"""The two Dask back ends that run tasks: threads, and a `distributed` cluster."""
