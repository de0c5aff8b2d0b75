# From the top of the repository: docker build -f deploy/docker/Dockerfile -t vascdask:0.3.0 .
FROM python:3.14-slim

COPY pyproject.toml README.md LICENSE /src/
COPY vascdask /src/vascdask
RUN pip install --no-cache-dir "/src[hdf5,n5]" \
    && useradd --uid 10001 --create-home vascdask \
    && install -d -o vascdask /opt/kernels /archive

# Kernels are compiled for the build machine's processor. On another kind they are compiled again, once a container.
ENV NUMBA_CACHE_DIR=/opt/kernels OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
USER 10001
WORKDIR /home/vascdask
RUN vascdask demo -o /tmp/demo && rm -r /tmp/demo

CMD ["vascdask", "--help"]
