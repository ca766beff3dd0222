# Built from the repository's root. The default target is the sidecar. With `--target server
# --build-arg BASE=YOUR_IMAGE`, it is your server's image with /opt/hangdog added.
ARG BASE=python:3.12-slim-bookworm

FROM python:3.12-bookworm AS wheel
WORKDIR /opt/source
COPY . .
RUN python3 -m pip wheel --no-cache-dir --no-deps --wheel-dir /opt/wheel /opt/source

# An environment of its own, so that none of the server's packages changes.
FROM ${BASE} AS install
# hadolint ignore=DL3002
USER 0
COPY --from=wheel /opt/wheel /opt/wheel
RUN python3 -m venv /opt/hangdog \
    && /opt/hangdog/bin/pip install --no-cache-dir /opt/wheel/*.whl \
    && /opt/hangdog/bin/pip uninstall --yes pip

# PATH is left alone: this environment's python must not hide the server's.
FROM ${BASE} AS server
COPY --from=install /opt/hangdog /opt/hangdog

FROM server AS sidecar
USER 65532:65532
WORKDIR /tmp
EXPOSE 9747
ENTRYPOINT ["/opt/hangdog/bin/hangdog"]
CMD ["--help"]
