FROM python:3.11-slim

ENV NUMBA_CACHE_DIR=/var/cache/driftrec \
    DRIFTREC_DATA_DIR=/data \
    DRIFTREC_HOST=0.0.0.0 \
    DRIFTREC_PORT=8000 \
    PYTHONUNBUFFERED=1

WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY service service
# A user id that the image does not know, as with `--user 12345`, is in group 0.
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --uid 10001 --create-home driftrec \
    && install -d -o driftrec -g 0 -m 775 "$DRIFTREC_DATA_DIR" "$NUMBA_CACHE_DIR"

USER 10001
WORKDIR /data
# Compile now, so that a container is ready in seconds. Another CPU type compiles again.
RUN driftrec models --compile

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=5m \
    CMD python -c "import sys, driftrec; sys.exit(not driftrec.Client('127.0.0.1:$DRIFTREC_PORT').is_ready())"
# Process 1 ignores a signal that it has no handler for, and Python handles this one from its start.
STOPSIGNAL SIGINT
ENTRYPOINT ["driftrec"]
CMD ["serve"]
