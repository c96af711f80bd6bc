"""Writes jobctl.1 from the command line's own definitions, between a fixed head and tail."""

import re
from pathlib import Path

import typer

from jobctl.cli.main import build

HERE = Path(__file__).resolve().parent
PLACES = ("jobs_dir", "state_dir", "config", "database")


def roff(text):
    text = " ".join(text.split()).replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")
    text = re.sub(r"`([^`]+)`", r"\\fB\1\\fR", text).replace("…", "...")
    lines = re.findall(r"\S.{0,76}(?=\s|$)|\S+", text)
    return [f"\\&{line}" if line.startswith(".") else line for line in lines]


def term(parameter):
    if parameter.param_type_name == "argument":
        return f"\\fI{parameter.metavar}\\fR"
    names = ", ".join(f"\\fB{name}\\fR" for name in parameter.opts).replace("-", "\\-")
    return names if parameter.is_flag else f"{names} \\fI{parameter.metavar or 'VALUE'}\\fR"


def entry(parameter):
    default = parameter.default
    suffix = "" if default in (None, False) else f" Default: {default}."
    return [".TP", term(parameter), *roff(parameter.help + suffix)]


def section(name, command):
    if subcommands := getattr(command, "commands", None):
        return [line for sub in subcommands.items() for line in section(f"{name} {sub[0]}", sub[1])]
    own = [parameter for parameter in command.params if parameter.name not in PLACES]
    usage = command.collect_usage_pieces(typer.Context(command))
    lines = [f'.SS "{name} {" ".join(usage)}"'.replace("-", "\\-")]
    for number, paragraph in enumerate(command.help.split("\n\n")):
        lines += [".PP"] * bool(number) + roff(paragraph)
    return lines + [line for parameter in own for line in entry(parameter)]


def page():
    commands = typer.main.get_command(build()).commands
    body = [line for name, command in commands.items() for line in section(name, command)]
    return (HERE / "jobctl.1.in").read_text().replace("@COMMANDS@", "\n".join(body))


if __name__ == "__main__":
    (HERE / "jobctl.1").write_text(page())
