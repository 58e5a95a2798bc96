"""`lessons download`."""

import argparse
from pathlib import Path

from lessons_lib.commands.options import Commands
from lessons_lib.invocation import command
from lessons_lib.language import say


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("download", help="fetch the published models ahead of class")
    parser.add_argument(
        "names", nargs="*", metavar="OWNER/MODEL", help="default: those that the lessons use"
    )
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--to", type=Path, metavar="DIR", help="also fill this folder, to carry")
    way.add_argument(
        "--from", dest="carried", type=Path, metavar="DIR", help="take them from such a folder"
    )
    parser.set_defaults(run=_download)


def _download(args: argparse.Namespace) -> None:
    from lessons_lib.pretrained import PUBLISHED, copy_from, copy_to, download

    for name in args.names or PUBLISHED:
        if args.carried:
            folder = copy_from(name, args.carried.expanduser())
        else:
            folder = copy_to(name, args.to.expanduser()) if args.to else download(name)
        say(f"{name} is ready, in {folder}")
    if args.to and not args.names:
        say(f"On a machine with no network, run: {command('download', '--from', args.to)}")
