"""Renders labelled training pictures: scene text, business cards or the paper's fake cards."""

from cpn_tf.commands import cli
from cpn_tf.rendering.sets import KINDS, Renderer


def main(argv: list[str] | None = None) -> None:
    parser = cli.parser("render", __doc__)
    parser.add_argument("--output_dir", required=True, help="a new folder for the set")
    parser.add_argument("--kind", default="scenes", choices=list(KINDS))
    parser.add_argument("--count", type=cli.positive_int, default=1000, help="default: 1000")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--font_dir", action="append", default=[], help="repeatable; default: the system's fonts"
    )
    parser.add_argument("--background_dir", help="photos with no text; default: generated grounds")
    options = parser.parse_args(argv)

    renderer = Renderer(options.kind, options.seed, options.font_dir, options.background_dir)
    cli.say(renderer.fonts.summary())
    renderer.write(options.output_dir, options.count)
    cli.say(f"Wrote {options.count} pictures to {options.output_dir}")


if __name__ == "__main__":
    cli.run(main)
