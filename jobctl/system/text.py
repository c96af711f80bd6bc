"""Makes text safe for a terminal."""

import re

# Colours pass. All else that could steer the terminal is shown as an escape.
_STEERING = re.compile(r"\x1b(?!\[[0-9;]*m)|[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f]")


def _escaped(character: str) -> str:
    return character.encode("unicode_escape").decode()


def printable(text: str) -> str:
    """Text that cannot steer a terminal or start a new line."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else _escaped(each) for each in text)


def harmless(output: str) -> str:
    """A job's output, which keeps its lines, tabs and colours."""
    return _STEERING.sub(lambda match: _escaped(match[0]), output)
