"""The `fimdist` program and its list of commands."""

from collections import Counter
from typing import Any

import click

import fimdist
from fimdist.cli.commands import evaluate, mining, recommend, rule_mining, stored


class _Program(click.Group):
    """Refuses a second value for a flag that takes one, where click would drop the first."""

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            own = click.Context(command, ctx, name)
            *_, given = command.make_parser(own).parse_args(list(rest))
            for flag, times in Counter(given).items():
                takes_value = isinstance(flag, click.Option) and not flag.is_flag
                if takes_value and times > 1 and not flag.multiple:
                    raise click.UsageError(f"{flag.opts[0]} takes one value; give it once")
        return name, command, rest


@click.group(
    cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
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
program.add_command(rule_mining.rules)
program.add_command(recommend.recommend)
program.add_command(recommend.score)
program.add_command(evaluate.evaluate)
program.add_command(evaluate.compare)
program.add_command(stored.show)
program.add_command(stored.report)
