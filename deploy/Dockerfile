# Build from the repository's root: docker build -f deploy/Dockerfile -t comfy-app-registry .
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
COPY registry registry
COPY alembic alembic
RUN UV_PROJECT_ENVIRONMENT=/app uv sync --locked --no-dev --no-editable --compile-bytecode

# It has no Postgres of its own: set COMFY_APPS_DATABASE_URL.
FROM python:3.13-slim
COPY --from=build /app /app
RUN useradd --uid 10001 --no-create-home registry && install -d -o registry /data
ENV PATH=/app/bin:$PATH COMFY_APPS_DATA_DIR=/data
USER 10001
EXPOSE 8100
HEALTHCHECK --interval=10s --start-period=300s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8100/healthz', timeout=3)"]
ENTRYPOINT ["comfy-apps"]
CMD ["serve", "--host", "0.0.0.0"]
