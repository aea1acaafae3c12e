"""`regard demo`."""

from pathlib import Path

from regard.cli.audit import print_audit
from regard.cli.options import (
    Out,
    Overwrite,
)
from regard.cli.terminal import progress_bar


def demo(out: Out = Path("regard-demo"), overwrite: Overwrite = False) -> None:
    """Audit a pretrained ResNet-18 on ten sample photographs."""
    from regard.workflows.demo import demo as run_demo

    with progress_bar("Auditing") as progress:
        result = run_demo(out, overwrite=overwrite, progress=progress)
    print_audit(result)
