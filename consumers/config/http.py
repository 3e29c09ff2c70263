"""The `http:` section."""

from typing import Any

from pydantic import Field, SecretStr, field_validator

from consumers.config.section import Section

SHORTEST_TOKEN = 16


class HttpSettings(Section):
    """Where the metrics, the health checks and the live page are served."""

    host: str = "127.0.0.1"
    """The address to bind."""
    port: int = Field(default=8000, ge=0, le=65535)
    """0 takes any free port."""
    token: SecretStr | None = None
    """What the live page and the API ask for. On any address but loopback they stay closed without one."""
    allowed_hosts: list[str] = []
    """More names under which a server on loopback may be asked for, such as that of a proxy before it."""

    @field_validator("token", mode="before")
    @classmethod
    def _usable_token(cls, token: Any) -> Any:
        if not isinstance(token, str | int):
            return token
        token = str(token).strip()
        if token and (len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable())):
            raise ValueError(f"should be at least {SHORTEST_TOKEN} characters, all of them printable ASCII")
        return token or None
