"""Who may see the page and the API, which show the contents of events."""

import hmac
from collections.abc import Iterable
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from consumers.web.replies import Refusal, body_of

_OPEN_PATHS = {"/metrics", "/healthz", "/readyz"}
_SIGN_IN = (Path(__file__).parent / "sign-in.html").read_text(encoding="utf-8")
_NO_TOKEN = (
    "The page and the API are closed, because the service listens beyond loopback and has no token. "
    "Set http.token and restart it."
)
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


class Guard:
    """Refuses every request that it has no reason to let through, so a new route is closed by default."""

    def __init__(self, app: ASGIApp, loopback: bool, token: str | None, hosts: Iterable[str]) -> None:
        self._app, self._loopback, self._token = app, loopback, token
        self._hosts = {"localhost", *map(_host_name, hosts)}
        # Browsers send a cookie to every port of a host, so each token has its own, and it is not the token.
        digest = hmac.digest((token or "").encode(), b"stream-nb page", "sha256").hex()
        self._cookie_name, self._cookie = f"stream_nb_{digest[:8]}", digest[8:]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        try:
            answer = await self._answer(Request(scope, receive))
        except Refusal as refusal:
            answer = refusal.response()
        await answer(scope, receive, send_with_headers)

    async def _answer(self, request: Request) -> ASGIApp:
        path = request.scope["path"]
        if self._loopback and not self._is_ours(_host_name(request.headers.get("host", ""))):
            # Any web site can point its own name at 127.0.0.1.
            raise Refusal(
                400, "This server does not answer to that Host. Add the name to http.allowed_hosts."
            )
        if path in _OPEN_PATHS or path.startswith("/static/") or self._admits(request):
            return self._app
        if path != "/":
            raise Refusal(401, "Send the header `Authorization: Bearer TOKEN`." if self._token else _NO_TOKEN)
        if not self._token:
            return _sign_in_page(_NO_TOKEN, form="hidden")
        return await self._sign_in(request) if request.method == "POST" else _sign_in_page("")

    def _is_ours(self, name: str) -> bool:
        try:
            return name in self._hosts or ip_address(name).is_loopback
        except ValueError:
            return False

    def _admits(self, request: Request) -> bool:
        if not self._token:
            return self._loopback
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        by_header = scheme.lower() == "bearer" and _same(given.strip(), self._token)
        return by_header or _same(request.cookies.get(self._cookie_name, ""), self._cookie)

    async def _sign_in(self, request: Request) -> Response:
        form = parse_qs((await body_of(request, 16 << 10)).decode("latin-1"))
        if not _same(form.get("token", [""])[0].strip(), self._token or ""):
            return _sign_in_page("That is not the token.")
        # Relative, so that it holds behind a proxy.
        response = RedirectResponse(f"./?{request.url.query}".removesuffix("?"), 303)
        secure = request.url.scheme == "https" or request.headers.get("x-forwarded-proto") == "https"
        response.set_cookie(self._cookie_name, self._cookie, httponly=True, secure=secure)
        return response


def _host_name(host: str) -> str:
    return (host[1:].partition("]") if host.startswith("[") else host.partition(":"))[0].lower()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _sign_in_page(problem: str, form: str = "") -> Response:
    return HTMLResponse(_SIGN_IN.format(problem=problem, form=form), 401, {"www-authenticate": "Bearer"})
