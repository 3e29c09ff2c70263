"""The `http:` section."""

from pydantic import Field

from consumers.config.section import Section


class HttpSettings(Section):
    """Where the metrics, the health checks and the live page are served."""

    host: str = "127.0.0.1"
    """The address to bind."""
    port: int = Field(default=8000, ge=0, le=65535)
    """0 takes any free port."""
