"""The command line: parses arguments and prints. Commands import what they need only when they run."""

import gc
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import regard
from regard.cli import (
    audit,
    compare,
    data,
    demo,
    drive,
    drive_maneuver,
    explain,
    gain,
    gaze,
    gaze_model,
    leakage,
    predict,
    reader,
    retrain,
    study,
    teach,
    train,
)
from regard.cli.terminal import fail
from regard.data import launch
from regard.errors import RegardError

# Under a launcher, any other command runs once, in the first process.
_SHARED_COMMANDS = ("audit", "explain", "train", "retrain", "leakage")
_COLLECT_EVERY = (2000, 10, 100)  # young cycles, which may hold tensors, are still freed promptly

gaze.app.command()(gaze_model.fit)
gaze.app.command()(gaze_model.predict)
data.app.command()(drive_maneuver.drives)

# The help lists the commands under the question that they answer.
_QUESTIONS: dict[str, dict[str, Any]] = {
    "What can regard do?": {"demo": demo.demo, "data": data.app},
    "Which explanation of my model is true?": {"audit": audit.audit, "explain": explain.explain},
    "Is that benchmark sound on my data?": {"retrain": retrain.retrain, "leakage": leakage.leakage, "gain": gain.gain},
    "Does the model look where people look?": {"gaze": gaze.app},
    "Can people's attention make it better?": {"train": train.train, "predict": predict.predict},
    "Did my change make a difference?": {"compare": compare.compare},
    "Will people understand the model?": {"teach": teach.app, "reader": reader.app, "study": study.app},
    "What is the driver attending to, and about to do?": {"drive": drive.app},
}


def _unlabel_switches(command: Any, ctx: Any) -> None:
    """Typer's help shows a switch as `--overwrite <bool>`, as if it took a value."""
    for parameter in command.get_params(ctx):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for inner in getattr(command, "commands", {}).values():
        _unlabel_switches(inner, ctx)


class _ByQuestion(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _unlabel_switches(self, ctx)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: Any) -> list[str]:
        """Typer would put the groups last."""
        return [name for commands in _QUESTIONS.values() for name in commands]


app = typer.Typer(cls=_ByQuestion, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for question, commands in _QUESTIONS.items():
    for name, command in commands.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=question)
        else:
            app.command(name, rich_help_panel=question)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"regard {regard.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Are a model's explanations true, does it look where people look, and will people understand it?"""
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


def start() -> None:
    """`main` in a process of its own. Torch's import makes a million objects that the collector need not search."""
    gc.set_threshold(*_COLLECT_EVERY)
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # Pillow's; regard has a limit of its own
    try:
        main()
    finally:
        gc.freeze()  # spares the last collection, at exit
