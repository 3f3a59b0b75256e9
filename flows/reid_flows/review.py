"""The review app's web server. It has no logic but to let only its own user in."""

import secrets
import socket
import sys
from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

import uvicorn
from fastapi import Body, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse

from reid_core._support.errors import FetchError, InputError
from reid_core.results.corrections import Said
from reid_core.results.report.records import Record
from reid_core.results.review.session import Session

HOST = "127.0.0.1"
_OWN_NAMES = (HOST, "localhost")
_MOST_BYTES = 2**26  # of a dropped picture
# A request gives up the interpreter lock hundreds of times, in NumPy and pandas. At Python's usual
# 5 ms to get it back from the work in the background, that alone would take a second.
_SWITCH_SECONDS = 0.0005
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Key = Annotated[str, Body(embed=True)]


def listen(port: int) -> socket.socket:
    """A socket on loopback. The port 0 means any free one."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port} ({error.strerror}). Choose another `port`."
        ) from None


def server_for(session: Session, token: str) -> uvicorn.Server:
    """A server to run on a listener. It logs no address, since each holds the token."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    options = uvicorn.Config(
        _app(session, token),
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(options)


def _app(session: Session, token: str) -> FastAPI:
    """The routes, behind the guard."""
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request, token) or await route(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(InputError)
    @app.exception_handler(FetchError)
    @app.exception_handler(OSError)
    def explain(request: Request, error: Exception) -> Response:
        status = 400 if isinstance(error, InputError) else 500
        return JSONResponse({"error": str(error).replace("`", "")}, status)

    @app.exception_handler(RequestValidationError)
    def reject(request: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        return JSONResponse({"error": f"{fault['loc'][-1]}: {fault['msg']}."}, 400)

    app.get("/", response_class=HTMLResponse)(session.shell)
    for name in ("overview", "people", "person", "question", "compare", "corrections"):
        app.get(f"/api/{name}", response_model=None)(getattr(session, name))

    @app.get("/api/clip")
    def clip(key: str) -> Response:
        return Response(session.clip(key), media_type="video/mp4")

    @app.post("/api/answer")
    def answer(
        word: Annotated[Literal["same", "different"], Body()], first: Key, second: Key
    ) -> Record:
        return session.correct(Said(word, (first, second)))

    @app.post("/api/ignore")
    def ignore(key: Key) -> Record:
        return session.correct(Said("ignore", (key,)))

    @app.post("/api/split")
    def split(key: Key) -> Record:
        return session.split_off(key)

    @app.post("/api/undo")
    def undo(number: Annotated[int, Body(embed=True)]) -> Record:
        return session.correct(Said("undo", undoes=number))

    @app.post("/api/search")
    async def search(request: Request) -> Record:
        return await run_in_threadpool(session.search, await request.body())

    return app


def _refusal(request: Request, token: str) -> Response | None:
    """Why a request may not come in, if it may not.

    Another site's page can make a browser call loopback, by its own name rebound to this address or
    from its own origin. Any program on the machine can call it too, but lacks the token.
    """
    host, length = request.headers.get("host", ""), request.headers.get("content-length", "")
    if host.partition(":")[0] not in _OWN_NAMES:
        return Response(f"This app answers only at {HOST}.", 403, media_type="text/plain")
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return Response("This app answers only its own pages.", 403, media_type="text/plain")
    if not secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
        message = "Open the whole address that `reidnet review` printed, with its token."
        return Response(message, 403, media_type="text/plain")
    if request.method == "POST" and not (length.isdecimal() and int(length) <= _MOST_BYTES):
        return JSONResponse({"error": f"Send at most {_MOST_BYTES // 2**20} MB."}, 413)
    return None
