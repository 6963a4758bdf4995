"""Keeps other sites from using the server, and the page from using other sites."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, which may be the near end of a tunnel. Another name may be a site that resolves to here.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
POLICY = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # or photos would outlive the server in the browser's cache
}


def guarded(app: ASGIApp) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(POLICY)
            await send(message)

        refusal = PlainTextResponse("The demo answers only its own page, at 127.0.0.1.", 403)
        await (app if _is_own(Headers(scope=scope)) else refusal)(scope, receive, send_with_policy)

    return guard


def _is_own(headers: Headers) -> bool:
    host = headers.get("host", "")
    return bool(OWN_HOST.fullmatch(host)) and headers.get("origin") in (None, f"http://{host}")
