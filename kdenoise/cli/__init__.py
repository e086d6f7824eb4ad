"""The command line: it parses, calls the package's public functions, and prints.

Each command is a module with `add_arguments` and `run`. Its docstring is its help: the first line
says what it does, and the rest are examples.
"""

import argparse
import io
import sys
from collections.abc import Sequence

import kdenoise
from kdenoise.cli import denoise, evaluate, export, models, train
from kdenoise.cli.shared import say


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("kdenoise", description="Remove noise from images.")
    parser.add_argument("--version", action="version", version=kdenoise.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (denoise, train, evaluate, export, models):
        summary, _, examples = (module.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=summary,
            description=summary,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            # An option that is not given is not passed on, so each default stands in one place.
            argument_default=argparse.SUPPRESS,
        )
        command.set_defaults(run=module.run)
        module.add_arguments(command.add_argument)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no σ, nor every file name
        sys.stdout.reconfigure(errors="backslashreplace")
    options = vars(_parser().parse_args(arguments))
    try:
        return options.pop("run")(**options)
    except (ValueError, OSError, FloatingPointError, ModuleNotFoundError, MemoryError) as error:
        say(error)
        return 1
    except KeyboardInterrupt:
        return 130
