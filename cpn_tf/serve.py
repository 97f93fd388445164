"""Serves an export with TF Serving's REST API, for laptops, Colab and tests.

python -m cpn_tf.serve --model_name=cpn --model_base_path=models/cpn --rest_api_port=8501
"""

import asyncio
import os
from pathlib import Path

from cpn_tf.commands import cli
from cpn_tf.core.startup import import_tensorflow


def main(argv: list[str] | None = None) -> None:
    parser = cli.parser("serve", __doc__)
    parser.add_argument("--model_name", default="cpn", help="default: cpn")
    parser.add_argument("--model_base_path", type=Path, required=True, help="export's --export_dir")
    parser.add_argument(
        "--rest_api_port", type=int, default=8501, help="default: 8501; 0: any free"
    )
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1; there is no login")
    parser.add_argument("--max_body_mb", type=cli.positive_int, default=128, help="default: 128")
    parser.add_argument("--rest_api_timeout_in_ms", type=int, default=30_000, help="0: none")
    parser.add_argument("--file_system_poll_wait_seconds", type=cli.positive_int, default=1)
    options = parser.parse_args(argv)
    if not 0 <= options.rest_api_port < 1 << 16:
        parser.error("--rest_api_port: expected 0 to 65535")

    # TensorFlow's own allocator never gives memory back, and fragments after large pictures.
    os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")
    import_tensorflow()
    from cpn_tf.serving.server import Server
    from cpn_tf.serving.versions import Versions

    versions = Versions(options.model_base_path, options.rest_api_timeout_in_ms, cli.say)
    server = Server(options.model_name, versions, options.max_body_mb << 20)
    poll_seconds = options.file_system_poll_wait_seconds
    asyncio.run(server.run(options.host, options.rest_api_port, poll_seconds, cli.say))


if __name__ == "__main__":
    cli.run(main)
