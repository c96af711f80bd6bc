"""Writes the man pages and docs/commands.md, so that each fact has one source.

Commands come from the command line's own definitions, and jobctl(5) from two pages of the manual.
"""

import re
import textwrap
from pathlib import Path

import typer

from jobctl.cli.main import build
from jobctl.cli.options import Where

ROOT = Path(__file__).resolve().parent.parent
COMMANDS_PAGE = """\
# Commands

Every command but `daemon` works whether or not a daemon is running, and takes the options for the
[places](configuration.md#places). The exit status is 0, 1 for a failure, or 2 for wrong use or
invalid input. `jobctl --install-completion` teaches your shell the commands and job ids.

"""


def option_row(parameter):
    names = ", ".join(f"`{name}`" for name in parameter.opts)
    if parameter.param_type_name == "argument":
        names = f"`{parameter.metavar}`"
    elif not parameter.is_flag:
        names += f" {parameter.metavar or 'VALUE'}"
    default = "" if parameter.default in (None, False) else f" Default: `{parameter.default}`."
    return f"| {names} | {parameter.help}{default} |"


def commands(group, prefix=""):
    """Markdown, with a section for each command."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
            continue
        usage = " ".join(command.collect_usage_pieces(typer.Context(command)))
        yield from (
            f"## {prefix}{name}",
            "",
            f"`jobctl {prefix}{name} {usage}`",
            "",
            command.help,
            "",
        )
        if rows := [option_row(each) for each in command.params if each.name not in Where._fields]:
            yield from ("| Takes | Meaning |", "|---|---|", *rows, "")


def escaped(text):
    text = text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")
    return text.replace("…", "...").replace("~", "\\(ti")


def filled(text):
    text = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", " ".join(text.split()))
    text = re.sub(r"`([^`]+)`", r"\\fB\1\\fR", escaped(text))
    lines = textwrap.wrap(text, 76, break_long_words=False, break_on_hyphens=False)
    return [f"\\&{line}" if line.startswith(".") else line for line in lines]


def roff(markdown):
    """Headings, paragraphs, code and tables of two columns."""
    lines = []
    for block in re.findall(r"```.*?```|\S.*?(?=\n\n|\n?\Z)", markdown, re.DOTALL):
        paragraph = [".PP"] if lines and not lines[-1].startswith((".SH", ".SS")) else []
        if block.startswith("#"):
            marks, title = block.split(" ", 1)
            lines.append(f".SH {title.upper()}" if marks == "#" else f".SS {title}")
        elif block.startswith("```"):
            lines += [
                *paragraph,
                ".RS 4",
                ".nf",
                *map(escaped, block.split("\n")[1:-1]),
                ".fi",
                ".RE",
            ]
        elif block.startswith("|"):
            for term, meaning in (row[2:-2].split(" | ") for row in block.split("\n")[2:]):
                lines += [".TP", " ".join(filled(term)), *filled(meaning)]
        else:
            lines += paragraph + filled(block)
    return "\n".join(lines)


def pages():
    listing = "\n".join(commands(typer.main.get_command(build())))
    files = "\n".join(
        (ROOT / f"docs/{name}.md").read_text() for name in ("job-files", "configuration")
    )
    return {
        ROOT / "docs/commands.md": COMMANDS_PAGE + listing,
        ROOT / "man/jobctl.1": (ROOT / "man/jobctl.1.in")
        .read_text()
        .replace("@BODY@", roff(listing)),
        ROOT / "man/jobctl.5": (ROOT / "man/jobctl.5.in")
        .read_text()
        .replace("@BODY@", roff(files)),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
