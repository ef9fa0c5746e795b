# One image for every service. PyTorch's wheels bring their own CUDA libraries, and the NVIDIA
# Container Toolkit brings the driver.
FROM python:3.14-slim

ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1 LADDERNAS_HOME=/data
WORKDIR /src

# The large layer first, so that a change to the code does not rebuild it.
COPY constraints.txt ./
RUN pip install -c constraints.txt torch

COPY pyproject.toml README.md ./
COPY laddernas laddernas
RUN pip install -c constraints.txt ".[s3]" \
    && useradd --create-home --uid 10001 laddernas \
    && install -d -o laddernas -g laddernas /data

USER laddernas
WORKDIR /data
EXPOSE 8000
CMD ["laddernas", "serve", "--host", "0.0.0.0"]
