"""The command line: parses arguments and prints. Commands import what they need only when they run."""

from typing import Annotated

import typer

import regard
from regard.cli import audit, explain, gaze, gaze_model, reader, retrain, study, teach, train
from regard.cli.terminal import fail
from regard.data import launch
from regard.errors import RegardError

# Under a launcher, any other command runs once, in the first process.
_SHARED_COMMANDS = ("audit", "explain", "train", "retrain", "leakage")

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(audit.audit)
app.command()(explain.explain)
app.command()(audit.demo)
app.command()(train.train)
app.command()(train.predict)
app.command()(retrain.retrain)
app.command()(retrain.leakage)
app.command()(retrain.gain)
gaze.app.command()(gaze_model.fit)
gaze.app.command()(gaze_model.predict)
app.add_typer(gaze.app, name="gaze")
app.add_typer(teach.app, name="teach")
app.add_typer(reader.app, name="reader")
app.add_typer(study.app, name="study")
app.add_typer(train.data_app, name="data")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"regard {regard.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find out whether an image model's explanations are true, and whether it looks where people look."""
    if context.invoked_subcommand not in _SHARED_COMMANDS:
        if launch.rank():
            raise typer.Exit
        context.with_resource(launch.alone())


def main() -> None:
    try:
        app(prog_name="regard")
    except RegardError as error:
        fail(str(error))
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        fail(f"{error.strerror or error}{where}. Check the path, its permissions and the free disk space.")
