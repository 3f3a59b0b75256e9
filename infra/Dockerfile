# Build from the repository's root: docker build -f infra/Dockerfile -t reidnet .
FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY pyproject.toml uv.lock README.md ./
COPY reid_core reid_core
COPY tasks tasks
COPY flows flows
RUN UV_PROJECT_ENVIRONMENT=/opt/reidnet \
    uv sync --locked --no-dev --no-editable --extra video --compile-bytecode

FROM python:3.12-slim
COPY --from=build /opt/reidnet /opt/reidnet
COPY deployments /opt/deployments
RUN useradd --create-home --uid 10001 reidnet \
    && install -d -o reidnet /home/reidnet/.prefect /home/reidnet/.cache
USER reidnet
WORKDIR /home/reidnet
ENV PATH=/opt/reidnet/bin:$PATH \
    MALLOC_TRIM_THRESHOLD_=268435456 \
    NUMBA_CACHE_DIR=/home/reidnet/.cache/numba \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/reidnet/.cache/prefect-ui \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    DO_NOT_TRACK=1
CMD ["reidnet", "--help"]
