FROM python:3.12-slim

COPY pyproject.toml README.md /src/
COPY stream_nb /src/stream_nb
COPY consumers /src/consumers
RUN pip install --no-cache-dir /src && useradd --create-home --uid 10001 stream-nb

USER 10001
EXPOSE 8000
ENTRYPOINT ["stream-nb"]
CMD ["run", "/etc/stream-nb/config.yaml"]
