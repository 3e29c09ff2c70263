# From the top of the repository: docker build -f deploy/Dockerfile -t stream-nb:local .

# Compiled kernels are looked up by CPU model, so the image names one that every host of its kind can run.
FROM python:3.11-slim AS base-amd64
ENV NUMBA_CPU_NAME=x86-64-v2 NUMBA_CPU_FEATURES=+popcnt

FROM python:3.11-slim AS base-arm64
ENV NUMBA_CPU_NAME=generic

FROM base-${TARGETARCH} AS base
ENV PATH=/opt/stream-nb/bin:$PATH NUMBA_CACHE_DIR=/opt/stream-nb/kernels

FROM base AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/stream-nb
RUN pip install --no-cache-dir --constraint constraints.txt '.[registry]'
# Over a third of the size, and needed only to read Parquet files, draw plots and install.
RUN pip uninstall --yes pyarrow matplotlib contourpy fonttools kiwisolver pillow setuptools pip
RUN find /opt/stream-nb/lib -type d -name tests -prune -exec rm -r {} +
RUN python deploy/compile_kernels.py

FROM base
RUN useradd --uid 10001 stream-nb
COPY --from=build /opt/stream-nb /opt/stream-nb
USER 10001
EXPOSE 8000
ENTRYPOINT ["stream-nb"]
CMD ["run", "/etc/stream-nb/config.yaml"]
