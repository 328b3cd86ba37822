"""A nightly job: mine the order lines so far into a folder named after the day.

    python examples/nightly.py examples/order_lines.csv results --day 2026-01-31

With --last 90, the input is a folder of daily folders such as sales/day=2026-01-31/, and only those
of the last 90 days are read.

It prints one line, and exits as fimdist did. It is safe to start again at any time: an
unfinished day goes on from where it stopped, and a finished one is left alone.
"""

import argparse
import json
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

WRONG_CALL = 2


def mine(order_lines: str, out: Path, where: str | None) -> subprocess.CompletedProcess:
    command = [sys.executable, "-m", "fimdist", "mine", order_lines, "--out", out, "--json"]
    command += ["--transaction", "order_id", "--item", "product"]
    command += ["--min-support", "1%", "--memory", "2GB"]
    command += ["--where", where] if where else []
    # Order lines that arrive late change the input. The day's result is then made anew.
    command += ["--overwrite"]
    return subprocess.run(command, stdout=subprocess.PIPE, check=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("order_lines", help="a file, folder, glob or URL")
    parser.add_argument("results", type=Path)
    parser.add_argument("--day", type=date.fromisoformat, default=date.today())
    parser.add_argument("--last", type=int, metavar="DAYS", help="only these daily folders")
    args = parser.parse_args()

    where = None
    if args.last:
        where = f"day BETWEEN '{args.day - timedelta(args.last - 1)}' AND '{args.day}'"
    process = mine(args.order_lines, args.results / str(args.day), where)
    if process.returncode != 0:
        advice = "fix the input" if process.returncode == WRONG_CALL else "run again to resume"
        print(f"{args.day}: failed; {advice}")
        return process.returncode
    run = json.loads(process.stdout)
    work = f"{run['tasks'] - run['tasks_resumed']} tasks run" if run["tasks"] else "already done"
    print(f"{args.day}: {run['itemsets']} itemsets in {run['transactions']} orders; {work}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
