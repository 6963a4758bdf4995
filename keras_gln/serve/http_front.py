"""`POST /v1/upscale`, TensorFlow Serving's REST routes, health and metrics."""

import asyncio
import json
import logging
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

import uvicorn
from google.protobuf.json_format import MessageToDict
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.datastructures import MultiDict, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keras_gln.errors import InputError, ServerError
from keras_gln.runtime.grpc import MAX_MESSAGE_BYTES
from keras_gln.serve import rest
from keras_gln.serve.admission import Call, TooLargeError, check_request_size
from keras_gln.serve.client import PHOTO_MODEL
from keras_gln.serve.contract import strings
from keras_gln.serve.guard import guarded, is_loopback
from keras_gln.serve.openapi import MEDIA_TYPES, MODEL_PATHS, description
from keras_gln.serve.options import PhotoOptions
from keras_gln.serve.service import ModelKey, Service
from keras_gln.threads import in_groups

PATIENCE = 60  # seconds for which a caller may neither send nor read
PIECE_BYTES = 2**20
STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "NOT_FOUND": 404,
    "CANCELLED": 408,
    "RESOURCE_EXHAUSTED": 429,
    "UNIMPLEMENTED": 501,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}

Answer = TypeVar("Answer")
Handler = Callable[[Request], Awaitable[Response]]


class HttpFront:
    """Answers from the moment it is made. `tls` is the files of a chain and of its key."""

    def __init__(
        self, service: Service, listener: socket.socket, tls: tuple[Path, Path] | None, threads: int
    ) -> None:
        host, self.port = listener.getsockname()[:2]
        self._workers = ThreadPoolExecutor(threads)
        # A site can point its name at this machine, but cannot get a certificate for it accepted.
        app = guarded(_Routes(service, self._workers), any_host=bool(tls) or not is_loopback(host))
        chain, key = tls or (None, None)
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,  # its own would close every other log handler in the process
            log_level="critical",
            proxy_headers=False,
            ssl_certfile=chain,
            ssl_keyfile=key,
        )
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # its caller is told
        config.load()  # here, so that a fault is raised to the caller
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def stop(self, grace: int) -> Callable[[], object]:
        """Takes no new calls. What it returns waits for those under way."""
        self._server.config.timeout_graceful_shutdown = grace
        self._server.should_exit = True
        return self._thread.join


class _FormParser(MultiPartParser):
    spool_max_size = MAX_MESSAGE_BYTES  # so that no photo is written to disk


class _Routes:
    def __init__(self, service: Service, workers: ThreadPoolExecutor) -> None:
        self._service, self._workers = service, workers
        routes = [
            Route("/v1/upscale", self._counted(self.upscale), methods=["POST"]),
            *(
                Route(f"{path}:predict", self._counted(self.predict), methods=["POST"])
                for path in MODEL_PATHS
            ),
            *(Route(f"{path}:predict", _takes_only_posts) for path in MODEL_PATHS),
            *(Route(f"{path}/metadata", self._counted(self.metadata)) for path in MODEL_PATHS),
            *(Route(path, self._counted(self.status)) for path in MODEL_PATHS),
            Route("/health", self.health),
            Route("/metrics", self.metrics),
            Route("/monitoring/prometheus/metrics", self.metrics),
            Route("/openapi.json", self.openapi),
        ]
        self._starlette = Starlette(
            routes=routes, exception_handlers={HTTPException: _no_such_route}
        )
        self._starlette.router.redirect_slashes = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await _Exchange(self._service, receive, send).run(self._starlette, scope)

    async def upscale(self, request: Request) -> Response:
        given = MultiDict(request.query_params)
        PhotoOptions.of(dict(given))  # before a long upload
        request.state.call.model = PHOTO_MODEL
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            file = await _read_form(request, given)
        else:
            file = await _read_body(request)
        options = PhotoOptions.of({name: given.getlist(name) for name in given})
        work = partial(self._service.photos.upscale, strings([file]), options, request.state.call)
        outputs = await self._on_thread(request, work)
        (picture,), (faces,) = outputs["upscaled_bytes"], outputs["faces"]
        media_type = MEDIA_TYPES[options.format_name]
        if _prefers_json(request):
            return _json_stream(
                {"faces": json.loads(faces), "media_type": media_type, "image": picture}
            )
        starts = range(0, len(picture), PIECE_BYTES)
        return StreamingResponse(
            _in_turn(picture[start : start + PIECE_BYTES] for start in starts),
            headers={"Content-Length": str(len(picture))},
            media_type=media_type,
        )

    async def predict(self, request: Request) -> Response:
        key, body = _key(request), await _read_body(request)
        work = partial(rest.predict, self._service, key, body, request.state.call)
        return _json_stream(await self._on_thread(request, work))

    async def metadata(self, request: Request) -> Response:
        work = partial(self._service.metadata, _key(request))
        key, signatures = await self._on_thread(request, work)
        model_spec = {"name": key.name, "signature_name": "", "version": str(key.version)}
        return _json({"model_spec": model_spec, "metadata": {"signature_def": _fields(signatures)}})

    async def status(self, request: Request) -> Response:
        work = partial(self._service.status, _key(request))
        return _json(_fields(await self._on_thread(request, work)))

    async def health(self, request: Request) -> Response:
        return _json({"status": "SERVING"})

    async def metrics(self, request: Request) -> Response:
        return Response(self._service.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    async def openapi(self, request: Request) -> Response:
        return _json(description())

    def _counted(self, handler: Handler) -> Handler:
        async def answer(request: Request) -> Response:
            try:
                with self._service.answering(request.state.call, "http"):
                    return await handler(request)
            except ServerError as error:
                is_too_large = isinstance(error.__cause__, TooLargeError)
                status = 413 if is_too_large else STATUSES.get(error.code, 500)
                headers = {"Retry-After": "1"} if status in (429, 503) else {}
                return _json({"error": str(error)}, status, headers)

        return answer

    async def _on_thread(self, request: Request, work: Callable[[], Answer]) -> Answer:
        """Meanwhile it listens for the caller's leaving, which ends the call."""

        async def listen() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            request.state.call.end()

        listener = asyncio.create_task(listen())
        try:
            return await asyncio.wrap_future(self._workers.submit(work))
        finally:
            listener.cancel()


class _Exchange:
    """One request and its answer, with a `Call` that lasts until the answer's last byte."""

    def __init__(self, service: Service, receive: Receive, send: Send) -> None:
        self._call, self._receive, self._send = Call(service.admission), receive, send
        self._is_uploading = True

    async def run(self, app: ASGIApp, scope: Scope) -> None:
        try:
            with suppress(TimeoutError):
                await app({**scope, "state": {"call": self._call}}, self.receive, self.send)
        finally:
            self._call.end()

    async def receive(self) -> Message:
        message = await self._receive()
        self._is_uploading = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        async with asyncio.timeout(PATIENCE):
            if self._is_uploading and "body" in message and not message.get("more_body"):
                # Closed under its upload, a client would see a reset in place of this refusal.
                await self._send({**message, "more_body": True})
                self._call.end()
                while self._is_uploading:
                    await self.receive()
                message = {"type": "http.response.body"}
            await self._send(message)


async def _upload(request: Request) -> AsyncGenerator[bytes, None]:
    """The body's pieces, each once there is room for it."""
    call, size, has_more = request.state.call, 0, True
    check_request_size(int(request.headers.get("content-length", 0)))
    while has_more:
        message: Message = {}
        with suppress(TimeoutError):
            message = await asyncio.wait_for(request.receive(), PATIENCE)
        if message.get("type") != "http.request":
            raise ServerError("the request stopped before its end", "CANCELLED")
        size, has_more = size + len(message["body"]), message.get("more_body", False)
        call.hold(size)
        yield message["body"]


async def _read_body(request: Request) -> bytes:
    return b"".join([piece async for piece in _upload(request)])


async def _read_form(request: Request, options: MultiDict) -> bytes:
    """Its one file. Any other fields are added to `options`."""
    try:
        form = await _FormParser(
            request.headers, _upload(request), max_files=1, max_fields=16
        ).parse()
    except MultiPartException as error:
        raise InputError(f"the form cannot be read: {error.message}") from error
    files = []
    for name, value in form.multi_items():
        if isinstance(value, UploadFile):
            files.append(await value.read())
        else:
            options.append(name, value)
    await form.close()
    if not files:
        raise InputError("the form holds no file; with curl, write -F file=@PATH")
    return files[0]


def _key(request: Request) -> ModelKey:
    name, version, label = map(request.path_params.get, ("name", "version", "label"))
    if request.query_params:
        raise InputError(f"this route takes no query, but got {sorted(request.query_params)}")
    if version is not None and not (version.isdecimal() and len(version) < 20):
        raise InputError("the version must be a whole number")
    return ModelKey(str(name), None if version is None else int(version), label or "")


def _prefers_json(request: Request) -> bool:
    """Some libraries accept JSON and anything else alike, unless they are told otherwise."""
    accepted = request.headers.get("accept", "").lower()
    best = ",".join(each for each in accepted.split(",") if "q=0" not in each)
    return "application/json" in best and "*/*" not in best and "image/" not in best


def _fields(message: Any) -> dict[str, Any]:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def _json(value: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(json.dumps(value) + "\n", status, headers, "application/json")


def _json_stream(value: Any) -> Response:
    pieces = map(b"".join, in_groups(rest.pieces(value), len, PIECE_BYTES // 8))
    return StreamingResponse(_in_turn(pieces), media_type="application/json")


async def _in_turn(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece
        await asyncio.sleep(0)  # other requests go on between the pieces


async def _takes_only_posts(request: Request) -> Response:
    """Or `NAME:predict` would be looked for as a model."""
    raise HTTPException(405, headers={"Allow": "POST"})


async def _no_such_route(request: Request, error: Any) -> Response:
    message = f"{error.detail}; /openapi.json lists the routes, such as POST /v1/upscale"
    return _json({"error": message}, error.status_code, error.headers)
