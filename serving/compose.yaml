# docker compose -f serving/compose.yaml up --build cpu      (or: gpu, batching)
# models/cpn is mounted over the image's copy, so a new export is served within seconds.
x-server: &server
  build: &build
    context: ..
    dockerfile: serving/Dockerfile
  ports:
    - "127.0.0.1:8501:8501" # TF Serving has no login and no TLS.
  volumes:
    - ../models/cpn:/models/cpn:ro
  restart: unless-stopped

services:
  cpu: *server

  gpu:
    <<: *server
    profiles: [gpu]
    build:
      <<: *build
      args:
        TAG: 2.20.0-gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  # Opt-in: one caller's corrupt image fails every request that is merged with it.
  batching:
    <<: *server
    profiles: [batching]
    command:
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
