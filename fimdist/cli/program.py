"""The `fimdist` program and its list of commands."""

import click

import fimdist
from fimdist.cli.commands import mining, recommend, rules, stored


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(fimdist.__version__, prog_name="fimdist")
def program() -> None:
    """Find frequent itemsets and association rules, exactly, in data of any size.

    \b
    fimdist mine baskets.csv --min-support 1% --out itemsets
    fimdist rules itemsets --min-confidence 50% --out rules
    fimdist recommend rules bread butter
    """


program.add_command(mining.mine)
program.add_command(mining.count)
program.add_command(mining.forecast)
program.add_command(mining.warmup)
program.add_command(rules.rules)
program.add_command(recommend.recommend)
program.add_command(stored.show)
program.add_command(stored.report)
