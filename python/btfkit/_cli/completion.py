"""Print the script with which a shell completes btfkit's commands, flags and files.

examples:
  btfkit completion bash    # save as ~/.local/share/bash-completion/completions/btfkit
  btfkit completion zsh     # save as _btfkit, in a directory of $fpath
  btfkit completion fish    # save as ~/.config/fish/completions/btfkit.fish
"""

import argparse
import re

from . import COMMANDS, command_parser, console
from .inputs import input_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "shell", metavar="SHELL", choices=["bash", "zsh", "fish"], help="bash, zsh or fish"
    )


def run(args: argparse.Namespace) -> int:
    import shtab

    root = argparse.ArgumentParser(prog="btfkit")
    root.add_argument("--version", action="version")
    commands = root.add_subparsers()
    for name, summary in COMMANDS.items():
        parser = command_parser(name)
        commands.add_parser(name, help=summary, parents=[parser], add_help=False)
        for action in parser._actions:
            if action.type is input_name or action.metavar in ("OUT", "DIR"):
                vars(action)["complete"] = shtab.DIR if action.metavar == "DIR" else shtab.FILE
    script = shtab.complete(root, args.shell)
    if args.shell == "zsh":
        # shtab describes a list of arguments as one, and zsh would complete only the first.
        script = re.sub(r'"\(\*\)::?', '"*:', script)
    console.write_text(args, script)
    return console.DONE
