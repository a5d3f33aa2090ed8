# Serves a model as a user without privileges. docs/server.md has the commands.
FROM python:3.11-slim-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends g++ make
RUN python -m venv /opt/crosshead
ENV PATH=/opt/crosshead/bin:$PATH
# PyTorch's own build for CPUs, which is several GB smaller than the usual one.
RUN pip install --no-cache-dir torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY kernels kernels
COPY src src
RUN pip install --no-cache-dir ".[server]"

FROM python:3.11-slim-bookworm
RUN useradd --create-home --uid 10001 crosshead \
    && install --directory --owner crosshead /home/crosshead/.cache
COPY --from=build /opt/crosshead /opt/crosshead
ENV PATH=/opt/crosshead/bin:$PATH HOME=/home/crosshead
USER 10001
WORKDIR /home/crosshead
# Downloaded models, and their quantised weights.
VOLUME /home/crosshead/.cache
EXPOSE 8000
HEALTHCHECK --start-period=10m CMD ["python", "-c", \
    "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
ENTRYPOINT ["crosshead", "serve", "--host", "0.0.0.0"]
CMD ["--model", "HuggingFaceTB/SmolLM2-360M-Instruct"]
