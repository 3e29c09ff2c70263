"""Typed values as the JSON that a producer would send for them."""

import base64
from datetime import timedelta
from decimal import Decimal
from functools import partial

import orjson


def _plain(value: object) -> object:
    if isinstance(value, Decimal):
        return int(value) if value == int(value) and abs(value) < 2**63 else float(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return str(value)


json_twin = partial(
    orjson.dumps,
    default=_plain,
    option=orjson.OPT_NAIVE_UTC | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY,
)
