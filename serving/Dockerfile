# From the root of the repository: docker build -f serving/Dockerfile -t keras-gln-front .
FROM python:3.13-slim
COPY LICENSE README.md pyproject.toml setup.cfg /source/
COPY keras_gln /source/keras_gln
RUN pip install --no-cache-dir /source && rm -r /source
USER 65534
ENV HOME=/tmp
EXPOSE 8500 8501
ENTRYPOINT ["gln", "serve", "--host=0.0.0.0"]
