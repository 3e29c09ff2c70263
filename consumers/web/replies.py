"""Reading requests, and writing JSON answers and refusals."""

from typing import Any

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response


class Refusal(Exception):
    def __init__(self, code: int, reason: str) -> None:
        self.code, self.reason = code, reason

    def response(self) -> Response:
        response = json_response({"error": self.reason}, self.code)
        if self.code == 401:
            response.headers["www-authenticate"] = "Bearer"
        return response


def as_json(data: Any) -> bytes:
    return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def json_response(data: Any, code: int = 200) -> Response:
    return Response(as_json(data), code, media_type="application/json")


async def body_of(request: Request, limit: int) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise Refusal(413, f"The body is over the limit of {limit:,} bytes.")
    except ClientDisconnect:
        raise Refusal(400, "The body was cut short.") from None
    return bytes(body)


def whole_number(request: Request, name: str, default: int, most: int = 1 << 31) -> int:
    text = request.query_params.get(name, str(default))
    if not (text.isdecimal() and len(text) <= 10 and int(text) <= most):
        raise Refusal(400, f"`{name}` should be a whole number from 0 to {most:,}.")
    return int(text)


def one_of(request: Request, name: str, choices: tuple[str, ...]) -> str:
    """The first choice is the default."""
    if (chosen := request.query_params.get(name, choices[0])) not in choices:
        raise Refusal(400, f"`{name}` should be one of {', '.join(choices)}.")
    return chosen
