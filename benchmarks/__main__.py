"""The benchmarks' command line."""

import compileall
import inspect
import os
import tempfile
from pathlib import Path

import click
import platformdirs

import fimdist
from benchmarks import (
    billion,
    calls,
    engines,
    evaluating,
    features,
    groups,
    processes,
    rules,
    where,
)
from benchmarks.bench import Bench
from benchmarks.datasets import Datasets
from benchmarks.tables import markdown
from benchmarks.timing import Stopwatch
from fimdist.jobs.warmup import warm_up

# A suite is a public function that yields the rows of one table. Its docstring is the title.
SUITES = {
    name.replace("_", "-"): suite
    for module in (calls, engines, evaluating, features, groups, processes, rules, where, billion)
    for name, suite in vars(module).items()
    if inspect.isfunction(suite) and suite.__module__ == module.__name__ and name[0] != "_"
}
FOLDER = click.Path(file_okay=False, path_type=Path)
LISTING = "\n".join(f"{name:17}{suite.__doc__}" for name, suite in SUITES.items())


@click.command(epilog=f"\b\n{LISTING}", context_settings={"show_default": True})
@click.argument("suites", nargs=-1, required=True, metavar="SUITE...")
@click.option("--only", default="", help='A regular expression for cases, such as "chess|retail".')
@click.option("--repeats", default=3, type=click.IntRange(1), help="Keep the best of this many.")
@click.option("--workers", default=os.cpu_count(), help="Threads for fimdist.")
@click.option("--peer-limit", default=120.0, help="Stop a peer after this many seconds.")
@click.option(
    "--peer-times",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A JSON file: reuse the peers' times that are in it, and add the rest.",
)
@click.option(
    "--data",
    type=FOLDER,
    envvar="FIMDIST_DATA",
    show_envvar=True,
    required=True,
    help="The public data: fimi/, wild/ and expected.tsv.",
)
@click.option(
    "--generated",
    type=FOLDER,
    envvar="FIMDIST_GENERATED",
    show_envvar=True,
    default=platformdirs.user_cache_path("fimdist-benchmarks"),
    help="Where synthetic files are kept; about 12 GB for all suites.",
)
def main(suites: tuple[str, ...], data: Path, generated: Path, repeats: int, **options) -> None:
    """Time fimdist beside its peers, check every answer, and print Markdown tables.

    A SUITE is a name below or its start: `search` runs three.
    """
    chosen = [[name for name in SUITES if name.startswith(start)] for start in suites]
    if not all(chosen):
        raise click.UsageError(f"the suites are {', '.join(SUITES)}")
    for package in (fimdist.__file__, __file__):  # An installed package has its bytecode.
        compileall.compile_dir(Path(package).parent, quiet=1)
    warm_up()
    with tempfile.TemporaryDirectory(prefix="fimdist-benchmarks-") as scratch:
        options["peer_times"] = options["peer_times"] or Path(scratch, "peer-times.json")
        bench = Bench(Datasets(data, generated), Path(scratch), Stopwatch(repeats), **options)
        for suite in (SUITES[name] for names in chosen for name in names):
            for line in markdown(suite.__doc__, suite(bench)):
                click.echo(line)
    if bench.wrong:
        raise click.ClickException("\n".join(bench.wrong))


if __name__ == "__main__":
    main()
