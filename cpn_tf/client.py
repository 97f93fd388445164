"""Calls a served model by REST, and prints one JSON line for each picture. Needs no TensorFlow.

python -m cpn_tf.client sign.jpg --url=http://localhost:8501 --model_name=cpn
"""

from cpn_tf.commands import cli, job
from cpn_tf.serving.rest_client import Client, RefusedImageError
from cpn_tf.serving.status import ServingError

__all__ = ["Client", "RefusedImageError", "ServingError"]


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser("client", __doc__)
    job.add_flags(parser)
    parser.add_argument("--url", default="http://localhost:8501", help="default: %(default)s")
    parser.add_argument("--model_name", default="cpn", help="default: cpn")
    parser.add_argument("--version", type=int, help="default: the highest that is loaded")
    parser.add_argument("--label", help="a version label from TF Serving's model config")
    parser.add_argument("--timeout", type=float, default=60, help="seconds; default: 60")
    parser.add_argument("--retries", type=int, default=3, help="default: 3")
    parser.add_argument("--concurrency", type=cli.positive_int, default=4, help="default: 4")
    parser.add_argument("--wait", type=float, default=0, help="seconds to wait for the server")
    options = parser.parse_args(argv)

    work = job.Job(options)
    names = ("url", "model_name", "version", "label", "timeout", "retries", "concurrency")
    with Client(**{name: getattr(options, name) for name in names}) as client:
        if options.wait:
            client.wait_until_ready(options.wait)
        return work.run(client)


if __name__ == "__main__":
    cli.run(main)
