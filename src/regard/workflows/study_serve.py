"""`serve_study` and `withdraw_participant`: what happens while a study runs."""

import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from regard.errors import RegardError, check_count, import_extra
from regard.study.bundle import Bundle
from regard.study.fieldwork import Fieldwork
from regard.study.progress import TOKEN_FILE, progress_token
from regard.workflows.study_teacher import live_teacher

_BACKLOG = 2048
_KEEP_ALIVE_S = 75  # longer than a proxy's, which would otherwise meet closed connections
_LAST_REQUESTS_S = 5


class Serving(NamedTuple):
    title: str
    url: str
    id_parameter: str | None
    token_file: Path


def serve_study(
    bundle: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    preview: bool = False,
    ready: Callable[[Serving], None] | None = None,
) -> None:
    """Serve a frozen study until Ctrl-C. Port 0 takes a free one. A preview's answers are kept apart."""
    uvicorn = import_extra("uvicorn", "study")
    import_extra("fastapi", "study")
    from regard.study.server import create_app

    check_count("The port", port, 0, 65535)
    study = Bundle(bundle)
    with _listen(host, port) as listener, study.store(preview=preview, create=True) as store:
        app = create_app(Fieldwork(study, store), progress_token(study), live_teacher(study))
        # The access log would record addresses and the ids in links, and so would WebSocket handshakes.
        config = uvicorn.Config(
            app,
            access_log=False,
            ws="none",
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=_LAST_REQUESTS_S,
        )
        if ready:
            url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
            ready(Serving(study.design.title, url, study.design.participants.id_parameter, study.folder / TOKEN_FILE))
        with threadpool_limits(1):  # BLAS's idle threads spin, which would take the cores from saving
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise RegardError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits 40 ms behind its headers
    return listener


def withdraw_participant(bundle: str | os.PathLike[str], who: str, *, preview: bool = False) -> None:
    """Erase one person, named by their id, their pseudonym or a completion code of their own. The server may run."""
    with Bundle(bundle).store(preview=preview) as store:
        store.begin()
        people = store.named(who)
        if len(people) != 1:
            raise RegardError(
                f"{len(people) or 'No'} participants have that id, pseudonym or completion code, so nothing was "
                "erased. Look it up in an export made with --payments."
            )
        store.erase(people[0])
        store.commit()
        store.scrub()
