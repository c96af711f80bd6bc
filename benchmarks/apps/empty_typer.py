"""A typer command that does nothing: the least that any jobctl command can cost."""

import typer

app = typer.Typer()


@app.command()
def nothing():
    pass
