FROM python:3.11-slim

ENV NUMBA_CACHE_DIR=/var/cache/driftrec \
    DRIFTREC_DATA_DIR=/data \
    DRIFTREC_HOST=0.0.0.0 \
    DRIFTREC_PORT=8000 \
    PYTHONUNBUFFERED=1

WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY service service
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --uid 10001 --create-home driftrec \
    && install -d -o driftrec "$DRIFTREC_DATA_DIR" "$NUMBA_CACHE_DIR"

USER 10001
WORKDIR /data
# Compile now, so that a container is ready in seconds. Another CPU type compiles again.
RUN driftrec models --compile

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=5m \
    CMD python -c "import sys, driftrec; sys.exit(not driftrec.Client('127.0.0.1:$DRIFTREC_PORT').is_ready())"
ENTRYPOINT ["driftrec"]
CMD ["serve"]
