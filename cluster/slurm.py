"""Run a fimdist command on workers that Slurm starts, over TLS with keys made for this run.

    python cluster/slurm.py --jobs 8 --cores 16 --memory 32GB --walltime 02:00:00 -- \\
        mine /shared/baskets.csv --min-support 0.1% --out /shared/itemsets

This process is the scheduler and the driver. It cancels its jobs when the command ends.
"""

import argparse
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed import Client, Security, Status

from fimdist.cli.main import FAILED, run


class Job(SLURMJob):
    """Keeps sbatch's refusal. Raised, it would be logged as a traceback and break the teardown."""

    refusal = ""

    async def start(self) -> None:
        try:
            await super().start()
        except (RuntimeError, OSError) as error:
            self.refusal = str(error).rpartition("stderr:")[2].strip() or "it gave no reason"
            self.status = Status.running


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, required=True, help="Slurm jobs, each one worker")
    parser.add_argument("--cores", type=int, required=True, help="for each job")
    parser.add_argument("--memory", required=True, help="for each job, such as 32GB")
    parser.add_argument("--walltime", default="01:00:00")
    parser.add_argument("--partition")
    parser.add_argument("--account")
    parser.add_argument("--interface", help="the network that joins the nodes, such as ib0")
    parser.add_argument("command", nargs="+", help="the arguments of fimdist, after --")
    return parser.parse_args()


def make_keys(folder: Path) -> Security:
    """A new key and certificate in `folder`, which every part of the cluster must show."""
    made, cert, key = Security.temporary(), folder / "cert.pem", folder / "key.pem"
    cert.write_text(made.tls_worker_cert)
    key.write_text(made.tls_worker_key)
    files = {
        f"tls_{role}_{file.stem}": str(file)
        for role in ("scheduler", "worker", "client")
        for file in (cert, key)
    }
    return Security(require_encryption=True, tls_ca_file=str(cert), **files)


def make_cluster(args: argparse.Namespace, security: Security) -> SLURMCluster:
    return SLURMCluster(
        job_cls=Job,
        cores=args.cores,
        processes=1,  # The kernels release the GIL, so threads do.
        memory=args.memory,
        walltime=args.walltime,
        queue=args.partition,
        account=args.account,
        interface=args.interface,
        security=security,
        scheduler_options={"dashboard_address": "127.0.0.1:8787"},
        worker_extra_args=["--dashboard-address", "127.0.0.1:0"],
        job_script_prologue=["export ARROW_DEFAULT_MEMORY_POOL=system"],
    )


async def submit(cluster: SLURMCluster, jobs: int) -> str:
    """Submit the jobs. Returns the reason if one is refused."""
    cluster.scale(jobs=jobs)
    await cluster
    return max((job.refusal for job in cluster.workers.values()), default="")


def main() -> int:
    args = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        TemporaryDirectory(prefix=".fimdist-keys-", dir=Path.home()) as keys,  # The jobs see it.
        make_cluster(args, make_keys(Path(keys))) as cluster,
        Client(cluster),
    ):
        if refusal := cluster.sync(submit, cluster, args.jobs):
            print(f"Error: cannot submit a job: {refusal}", file=sys.stderr)
            return FAILED
        return run(args.command)


if __name__ == "__main__":
    sys.exit(main())
