# From the top of the repository: docker build --file k8s/Dockerfile --tag rankshard:0.2.0 .
FROM python:3.11-slim AS build
# For the kernels. The image that runs has no compiler.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
WORKDIR /source
COPY pyproject.toml hatch_build.py constraints.txt README.md LICENSE ./
COPY rankshard rankshard
COPY coordinator coordinator
COPY gateway gateway
RUN python -m venv /opt/rankshard \
    && /opt/rankshard/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/rankshard /opt/rankshard
ENV PATH=/opt/rankshard/bin:$PATH
# Or else NumPy starts a thread for each core of the node, which no server has work for.
ENV OPENBLAS_NUM_THREADS=1
USER 10001:10001
CMD ["rankshard", "--help"]
