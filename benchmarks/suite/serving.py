"""Simulated participants who answer without a pause, over HTTP on loopback. Run as a script, it is the bare server."""

import asyncio
import shutil
import socket
from collections import defaultdict

_SCREENS, _PICTURE = 20, bytes(10_000)


def take_part(inputs, out, bare=False):
    """The time includes the server's start. The peak memory is the larger of the server's and the participants'."""
    from study_load import Participant, Server

    server = Server(shutil.copytree(inputs.bundle, out), [__file__] if bare else None)

    async def run():
        await server.start()
        try:
            crowd = (Participant(number, server, defaultdict(list)) for number in range(inputs.count))
            await asyncio.gather(*(participant.take_part(asyncio.Event(), pace=0) for participant in crowd))
        finally:
            await server.kill()

    return lambda: asyncio.run(run())


def serve_bare():
    """FastAPI with replies of the same form, which checks and stores nothing."""
    import uvicorn
    from fastapi import FastAPI, Request, Response

    app, listening = FastAPI(), socket.create_server(("127.0.0.1", 0), backlog=2048)

    def screen(step):
        kind, pictures = "choice" if step < _SCREENS else "done", [{"src": "picture"}]
        return {"kind": kind, "step": step, "options": ["a", "b"], "examples": [], "pictures": pictures}

    @app.post("/api/answer")
    async def answer(request: Request):
        return {"next": screen((await request.json())["step"] + 1)}

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    async def other(path: str):
        return Response(_PICTURE) if path == "picture" else screen(0)

    print(f"Progress: http://127.0.0.1:{listening.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listening])


if __name__ == "__main__":
    serve_bare()
