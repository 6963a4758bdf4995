# From the repository root:
#   gln export
#   docker compose -f serving/compose.yaml --profile cpu up     (or --profile gpu)
name: keras-gln

x-server: &server
  # The image's entry point already opens gRPC on 8500 and REST on 8501.
  command:
    - --model_config_file=/config/models.config
    - --model_config_file_poll_wait_seconds=30
    - --monitoring_config_file=/config/monitoring.config
    - --enable_grpc_healthcheck_service=true
    - --enable_profiler=false
    # Calls past this many at once get RESOURCE_EXHAUSTED. The default is only 4 for each CPU.
    - --grpc_max_threads=32
    # Retries are a minute apart, and would hold up the good version that follows a broken one.
    - --max_num_load_retries=0
    # Read batching.config before turning this on.
    # - --enable_batching=true
    # - --batching_parameters_file=/config/batching.config
  ports:
    # The server has no authentication, not even for reloading its configuration.
    - 127.0.0.1:8500:8500
    - 127.0.0.1:8501:8501
  networks:
    default:
      aliases: [backend]
  volumes:
    - ../savedmodels:/models:ro
    - ./config:/config:ro
  init: true
  restart: unless-stopped

services:
  cpu:
    <<: *server
    profiles: [cpu]
    image: tensorflow/serving:2.20.0

  gpu:
    <<: *server
    profiles: [gpu]
    image: tensorflow/serving:2.20.0-gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  # Takes whole photos, and leaves the networks to the server above.
  front:
    profiles: [cpu, gpu]
    build:
      context: ..
      dockerfile: serving/Dockerfile
    command: ["--backend=backend:8500"]
    ports:
      - 127.0.0.1:8600:8500
      - 127.0.0.1:8601:8501
    stop_grace_period: 70s
    restart: unless-stopped
