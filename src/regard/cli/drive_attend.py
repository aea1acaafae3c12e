"""`regard drive attend`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Which of the detected objects the driver attends to.")
