# TF Serving with an export baked in. From the repository's root:
#   python -m cpn_tf.export --export_dir=models/cpn
#   docker build -f serving/Dockerfile -t cpn-serving .
#   docker run --rm -p 127.0.0.1:8501:8501 cpn-serving
# The image is amd64 only. For a GPU, build with --build-arg TAG=2.20.0-gpu and run with --gpus all.
ARG TAG=2.20.0
FROM tensorflow/serving:${TAG}

COPY serving/*.config /config/
COPY models/cpn /models/cpn
USER 65534:65534

# gRPC can reload the model config and has no login, so it stays off TCP.
# The default of four REST threads for each of the node's cores can hold more pictures than fit in memory.
ENTRYPOINT ["tensorflow_model_server", \
  "--port=0", \
  "--grpc_socket_path=/tmp/grpc.sock", \
  "--rest_api_port=8501", \
  "--rest_api_num_threads=5", \
  "--model_config_file=/config/models.config", \
  "--allow_version_labels_for_unavailable_models=true", \
  "--monitoring_config_file=/config/monitoring.config"]
