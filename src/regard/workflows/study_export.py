"""`export_study` and `simulate_study`: a study's answers, real or simulated, as a folder of tables."""

import os
import random
from dataclasses import replace
from typing import Any

from regard.data.results import Progress, ResultFolder
from regard.data.staging import staged
from regard.errors import check_count
from regard.study.assignment import arms, wanted_per_arm
from regard.study.bundle import Bundle
from regard.study.columns import COLUMNS, EXPORT_KIND
from regard.study.drawings import write_for_reader
from regard.study.export import Responses
from regard.study.fieldwork import Fieldwork
from regard.study.registration import assumptions, exclusions, registered
from regard.study.simulation import Pilot
from regard.study.store import Store
from regard.workflows.study_teacher import live_teacher

MAX_SIMULATED = 20_000
_ALWAYS_WRITTEN = ("participants", "trials", "items")
_FEEDS = {"labels": "participant", "clicks": "viewer"}  # for other commands, which know nothing of exclusions


def export_study(
    bundle: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    payments: bool = False,
    preview: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a study's tables to `out`, and return what result.json says. The server may keep running.

    Args:
        payments: also write payments.csv, the one file that holds participants' ids.
        preview: export the answers given to a preview, which are marked as simulated.
    """
    study, folder = Bundle(bundle), _claimed(out, overwrite)
    with study.store(preview=preview) as store:
        responses = Responses(study, store)
    return _write(responses, folder, payments=payments)


def simulate_study(
    bundle: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    participants: int | None = None,
    effect: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Pilot a study with simulated participants, and write an export. The bundle's databases are never opened.

    Args:
        participants: how many in all. By default as many as the design plans.
        effect: in place of the one that the power analysis assumes. 0 shows what no effect looks like.
    """
    study, folder = Bundle(bundle), _claimed(out, overwrite)
    count = wanted_per_arm(study.design) * len(arms(study.design)) if participants is None else participants
    check_count("The number of simulated participants", count, 1, MAX_SIMULATED)
    assumed = assumptions(study.design) if effect is None else replace(assumptions(study.design), effect=effect)
    with Store(None, study.fingerprint, simulated=True) as store:
        pilot = Pilot(Fieldwork(study, store, random.Random(seed)), live_teacher(study), assumed, seed)
        for number in range(count):
            pilot.take_part(number)
            if progress:
                progress(number + 1, count)
        responses = Responses(study, store, timed=False)
    return _write(responses, folder, seed=seed, settings={"participants": count, "effect": assumed.effect})


def _claimed(out: str | os.PathLike[str], overwrite: bool) -> ResultFolder:
    folder = ResultFolder(out, EXPORT_KIND)
    tables = [f"{name}.csv" for name in (*COLUMNS, "responses", "drawings", "payments")]
    folder.claim(overwrite=overwrite, names=[*tables, "maps.npz"])
    return folder


def _write(responses: Responses, folder: ResultFolder, *, payments: bool = False, **more: Any) -> dict[str, Any]:
    bundle, tables = responses.bundle, responses.tables()
    people = tables["participants"]
    included = set(people["participant"][exclusions(bundle.design).applied(people) == ""])
    with staged(folder) as draft:
        for name, table in tables.items():
            table = table[table[_FEEDS[name]].isin(included)] if name in _FEEDS else table
            if len(table) or name in _ALWAYS_WRITTEN:
                draft.write_table(f"{name}.csv", table)
        write_for_reader(responses, tables["trials"], included, draft)
        if payments:
            draft.write_table("payments.csv", responses.payments())
        counts = {"started": len(people), "finished": people["finished"].sum(), "included": len(included)}
        study = registered(bundle.design, bundle.fingerprint, bundle.needed)
        return draft.finish(simulated=responses.simulated, participants=counts, study=study, **more)
