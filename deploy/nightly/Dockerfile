# From the repository's root:  docker build -f deploy/nightly/Dockerfile -t hangdog-nightly .
# The driver comes from the node. cuBLAS and NCCL come from here, and stay fixed from night to night.
FROM python:3.12-bookworm
ARG CUDA=12
COPY . /source
RUN pip install --no-cache-dir "/source[cu${CUDA},libs-cu${CUDA}]" \
    && install /source/deploy/nightly/night.sh /usr/local/bin/night.sh
USER 65532:65532
ENTRYPOINT ["night.sh"]
