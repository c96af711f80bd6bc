"""Commands whose help reads as a manual does, without the Python types that typer shows."""

from typing import Any

from typer.core import TyperCommand, TyperGroup


def _hide_types(parameters: list[Any]) -> None:
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.is_flag:
            # typer has no setting for this column.
            parameter.display_type_rich = lambda ctx: None


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """typer writes `{RUN...}...` for what a manual calls `RUN...`."""
        pieces = (piece.replace("...]...", "...]") for piece in super().collect_usage_pieces(ctx))
        return [piece.replace("...}...", "...").strip("{}") for piece in pieces]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self.get_params(ctx))
        # It would keep a docstring's line breaks, and fold the lines again.
        paragraphs = (self.help or "").split("\n\n")
        self.help = "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)
        super().format_help(ctx, formatter)


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self.get_params(ctx))
        super().format_help(ctx, formatter)
