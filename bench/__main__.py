"""`./dev bench`: picks the command by the first argument."""

import argparse
import sys
from pathlib import Path

from bench import chart, command, summary
from bench.latency import command as latency

# What can be made from a saved run.
VIEWS = {
    "report": (summary.as_text, "Prints the Markdown tables of a saved run."),
    "chart": (chart.draw, "Prints an SVG chart of a saved run's speed-ups."),
}


def show(name: str, arguments: list[str]) -> int:
    view, description = VIEWS[name]
    parser = argparse.ArgumentParser(prog=f"./dev bench {name}", description=description)
    parser.add_argument("file", type=Path, metavar="FILE", help="what ./dev bench --json printed")
    try:
        print(view(*summary.load(parser.parse_args(arguments).file)))
    except ValueError as error:
        parser.error(str(error))
    return 0


def main(arguments: list[str]) -> int:
    match arguments:
        case ["latency", *rest]:
            return latency.main(rest)
        case [name, *rest] if name in VIEWS:
            return show(name, rest)
        case _:
            return command.main(arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
