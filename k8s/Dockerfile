# From the top of the repository: docker build --file k8s/Dockerfile --tag rankshard:0.1.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY rankshard rankshard
COPY coordinator coordinator
COPY gateway gateway
RUN python -m venv /opt/rankshard \
    && /opt/rankshard/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/rankshard /opt/rankshard
ENV PATH=/opt/rankshard/bin:$PATH
USER 10001:10001
CMD ["rankshard", "--help"]
