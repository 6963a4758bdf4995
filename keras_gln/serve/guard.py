"""Keeps other sites' pages from using a server, and the demo's page from using other sites."""

import ipaddress
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

REFUSAL = "this server answers no other site's page, and on loopback only to 127.0.0.1 or localhost"
POLICY = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # or photos would outlive the server in the browser's cache
}


def guarded(app: ASGIApp, any_host: bool = False) -> ASGIApp:
    """With `any_host`, programs may call the server by any name. Pages still may not."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(POLICY)
            await send(message)

        is_welcome = _is_welcome(Headers(scope=scope), any_host)
        answer = app if is_welcome else JSONResponse({"error": REFUSAL}, 403)
        await answer(scope, receive, send_with_policy)

    return guard


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_welcome(headers: Headers, any_host: bool) -> bool:
    """Any port, which may be a tunnel's near end. Another name may be a site that resolves here."""
    host, origin = headers.get("host", ""), headers.get("origin")
    is_own = is_loopback(re.sub(r":\d+$", "", host).strip("[]"))
    return (is_own or any_host) if origin is None else is_own and origin == f"http://{host}"
