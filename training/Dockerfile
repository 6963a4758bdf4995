# From the root of the repository: docker build -f training/Dockerfile -t keras-gln .
FROM python:3.11-slim
COPY LICENSE README.md pyproject.toml setup.cfg /source/
COPY keras_gln /source/keras_gln
RUN pip install --no-cache-dir '/source[gpu]'
ENV HOME=/tmp
