"""`regard drive`."""

import typer

from regard.cli import drive_attend, drive_maneuver

app = typer.Typer(no_args_is_help=True, help="What the driver attends to, and what they are about to do.")
app.add_typer(drive_attend.app, name="attend")
app.add_typer(drive_maneuver.app, name="maneuver")
