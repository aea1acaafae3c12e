"""`regard compare`."""

from pathlib import Path
from typing import Annotated

import typer

from regard.cli.options import Out, Overwrite
from regard.cli.terminal import conclude, print_table


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="A folder from `regard audit` or `regard train`.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another of the same kind. Differences are B minus A.")],
    out: Out,
    overwrite: Overwrite = False,
) -> None:
    """Set two audits, or two training runs, side by side, with paired intervals."""
    import regard

    result = regard.compare(a, b, out, overwrite=overwrite)
    amount = result.amount
    rows = [
        (
            result.title(row) + " (control)" * row.control,
            *map(amount, (row.mean_a, row.mean_b)),
            amount(row.difference, "+"),
            result.span(row),
            "yes" if row.distinct else "no",
        )
        for row in result.comparisons.itertuples()
    ]
    print_table(
        [
            "Gap" if result.of_audits else "Accuracy",
            result.a.name,
            result.b.name,
            "Change",
            "95% interval",
            "Told apart",
        ],
        rows,
    )
    if len(result.settings):
        print_table(["Differs in", result.a.name, result.b.name], result.settings.to_numpy(), text=(0, 1, 2))
    conclude(result)
