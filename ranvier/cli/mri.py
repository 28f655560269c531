"""`ranvier mri`: a scan's measures and pictures, straight from its files."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from ranvier.cli.shared import home_option, say
from ranvier.schemas.errors import InvalidImageError, RanvierError

if TYPE_CHECKING:
    from ranvier.imaging.analysis import Analysis, ScanFiles
    from ranvier.imaging.lesions import Connectivity

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_SCAN_OPTIONS = (
    home_option,
    click.option("--image", type=_FILE, help="The image on which MASK was drawn, to register it."),
    click.option("--brain-mask", type=_FILE, help="The brain in --image, if the skull is on."),
    click.option(
        "--space",
        type=click.Choice(["native", "mni"]),
        help="The space of both scans.  [default: native]",
    ),
    click.option("--previous", type=_FILE, help="The previous scan's mask, to find new lesions."),
    click.option("--previous-image", type=_FILE, help="As --image, for the previous scan."),
    click.option(
        "--previous-brain-mask", type=_FILE, help="As --brain-mask, for the previous scan."
    ),
)


def _scan_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SCAN_OPTIONS):
        command = option(command)
    return command


@click.group()
def mri() -> None:
    """Measure or draw a scan from its files. Nothing is stored."""


@mri.command()
@click.argument("mask", type=_FILE, required=False)
@_scan_options
@click.option("--segmentation", type=_FILE, help="A FreeSurfer-numbered label map, or aseg.stats.")
@click.option(
    "--connectivity",
    type=click.Choice([26, 6]),
    default=26,
    show_default=True,
    help="For the count: voxels of one lesion share a corner (26) or a face (6).",
)
def measure(home: Path | None, connectivity: "Connectivity", **options: Any) -> None:
    """Print a scan's measures as JSON. MASK is a lesion mask or probability map.

    Why a measure is missing is said on standard error.
    """
    if not (options["mask"] or options["segmentation"]):
        raise click.UsageError("give a MASK, a --segmentation or both")
    from ranvier.imaging.analysis import analyse, count_new_lesions, why_not_compared

    files, earlier = _scans(**options)
    analysis = analyse(files, connectivity)
    measures = dict(analysis.measures)
    notes = [f"{name} is left out: {cause}" for name, cause in analysis.left_out.items()]
    if analysis.why_not_standard and (files.image or files.space == "mni"):
        notes.append(f"the scan is not in standard space: {analysis.why_not_standard}")
    if earlier and (new := count_new_lesions(earlier, analysis)) is not None:
        measures["new_lesions"] = new
    elif earlier:
        notes.append(f"new_lesions is left out: {why_not_compared(earlier, analysis)}")
    click.echo(json.dumps(measures, indent=2))
    for note in notes:
        say(f"Note: {note}")


@mri.command()
@click.argument("mask", type=_FILE)
@_scan_options
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    show_default=True,
    help="The folder to write to.",
)
def picture(home: Path | None, out: Path, **options: Any) -> None:
    """Draw MASK's lesions over the template as lesions.png, and --image as registration.png."""
    from ranvier.imaging.analysis import analyse
    from ranvier.imaging.pictures import lesion_picture, registration_picture

    def write(name: str, png: bytes) -> None:
        out.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(png)
        click.echo(out / name)

    files, earlier = _scans(**options)
    analysis = analyse(files)
    # This comes first, because it is most wanted when the lesions cannot be drawn.
    if files.image:
        write("registration.png", registration_picture(files, analysis))
    write("lesions.png", lesion_picture(analysis, earlier))


def _scans(
    *,
    mask: Path | None,
    image: Path | None,
    brain_mask: Path | None,
    space: Literal["native", "mni"] | None,
    previous: Path | None,
    previous_image: Path | None,
    previous_brain_mask: Path | None,
    segmentation: Path | None = None,
) -> tuple["ScanFiles", "Analysis | None"]:
    """This scan's files, and the previous scan's analysis."""
    from ranvier.imaging.analysis import ScanFiles, analyse

    for given, needed, message in (
        (previous or image, mask, "--previous and --image need a MASK"),
        (brain_mask, image, "--brain-mask needs --image"),
        (previous_image, previous, "--previous-image needs --previous"),
        (previous_brain_mask, previous_image, "--previous-brain-mask needs --previous-image"),
    ):
        if given and not needed:
            raise click.UsageError(message)
    files = ScanFiles(mask, image, brain_mask, segmentation, space)
    if previous is None:
        return files, None
    try:
        return files, analyse(ScanFiles(previous, previous_image, previous_brain_mask, None, space))
    except InvalidImageError as error:
        raise RanvierError(f"the previous scan's {error}") from None
