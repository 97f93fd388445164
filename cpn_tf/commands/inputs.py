"""The files that a command is given, and working through their pages."""

import argparse
import itertools
import mimetypes
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from cpn_tf import images
from cpn_tf.commands import cli
from cpn_tf.core.concurrency import in_order
from cpn_tf.core.files import list_files, read_text
from cpn_tf.errors import InputError
from cpn_tf.images import pdf
from cpn_tf.images.pages import Page, read_pages

# These cannot be read. A folder's run takes them up all the same, so that it names them.
_UNREADABLE = """.doc .docx .odt .rtf .pages .ppt .pptx .odp .xls .xlsx .ods .epub .djvu .xps .ofd
.ps .eps .ai .psd .svg .jp2 .jxl .dcm .dng .cr2 .cr3 .nef .arw .raf .orf .rw2
.docm .xlsm .pptm .pps .ppsx .odg .wps .key .numbers"""
_TAKEN = {*images.SUFFIXES, ".pdf", *_UNREADABLE.split()}


def add_flags(parser: argparse.ArgumentParser, default_threshold: str = "the model's own") -> None:
    parser.add_argument("inputs", nargs="+", metavar="IMAGE|PDF|FOLDER|LIST.txt")
    parser.add_argument(
        "--threshold", type=float, help=f"lowest score; default: {default_threshold}"
    )


def expand(entries: Sequence[str], output_dir: Path | None) -> list[str]:
    """Each entry's files. A folder's are without those in `output_dir`."""
    return [name for entry in entries for name in _expand(entry, output_dir)]


def process[Result](
    names: Sequence[str],
    work: Callable[[Page], Result],
    report: Callable[[str, Iterator[tuple[Page, Result]]], None],
    concurrency: int,
) -> int:
    """Does `work` on several pages at a time, and reports each file's results in order.

    A file that cannot be read or written is named, and the others go on. Returns the exit status.
    """

    failed: set[int] = set()

    def pages() -> Iterator[tuple[int, Page | InputError]]:
        for index, name in enumerate(names):
            try:
                for page in read_pages(name):
                    if index in failed:
                        break
                    yield index, page
            except InputError as error:
                yield index, error

    def attempt(item: tuple[int, Page | InputError]) -> tuple[Page, Result]:
        if isinstance(page := item[1], InputError):
            raise page
        return page, work(page)

    futures = in_order(attempt, pages(), concurrency)
    for index, group in itertools.groupby(futures, lambda pair: pair[0][0]):
        try:
            report(names[index], (future.result() for _, future in group))
        except BrokenPipeError:
            cli.discard_output()  # The reader, such as `head`, has all it wants.
            break
        except (InputError, OSError) as error:
            cli.complain(error)
            failed.add(index)
    return int(bool(failed))


def _expand(entry: str, output_dir: Path | None) -> list[str]:
    path = Path(entry)
    if path.is_dir():
        files = [each for each in list_files(path) if _looks_like_pages(each)]
        if output_dir and path.resolve() in output_dir.resolve().parents:
            kept = [each for each in files if output_dir.resolve() not in each.resolve().parents]
            if len(kept) < len(files):
                cli.say(f"{output_dir}: is the output, so the files in it are left out")
            files = kept
        names = list(map(str, files))
    elif path.suffix.lower() == ".txt":
        lines = read_text(path).splitlines()
        names = [_listed(line.strip().strip('"'), path) for line in lines if line.strip()]
    else:
        return [entry]
    if not names:
        raise InputError(f"{path}: holds no pictures")
    return names


def _looks_like_pages(path: Path) -> bool:
    if path.suffix.lower() in _TAKEN or str(mimetypes.guess_type(path)[0]).startswith("image/"):
        return True
    if not path.is_file():
        return path.is_dir()  # One that could not be listed.
    try:  # Downloads and attachments often have no suffix, or a wrong one.
        with path.open("rb") as file:
            return pdf.is_pdf(file) or bool(images.open_picture(file))
    except PermissionError:
        return True
    except Exception:  # Pillow's parsers raise all kinds of errors at other files.
        return False


def _listed(name: str, list_file: Path) -> str:
    """A relative path starts at the list's folder or, if nothing is there, at the current one."""
    beside = list_file.parent / name.replace("\\", "/")
    return str(beside) if beside.exists() else name
