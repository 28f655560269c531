"""A scan's lesions over the template, and its registration for checking by eye."""

import textwrap

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ranvier.imaging.analysis import Analysis, ScanFiles, new_lesions, share_standard_space
from ranvier.imaging.brains import resampled
from ranvier.imaging.masks import STANDARD_AFFINE, STANDARD_SHAPE, Mask
from ranvier.imaging.panels import Axis, Colour, Key, Panel, View, legend, sheet
from ranvier.imaging.reading import Volume, read_volume
from ranvier.imaging.resampling import to_standard
from ranvier.imaging.template import template, template_fluid
from ranvier.schemas.errors import RanvierError

# From Okabe and Ito's palette, whose colours differ for colour-blind readers too.
LESION: Colour = (86, 180, 233)
NEW_LESION: Colour = (230, 159, 0)
TEMPLATE: Colour = (240, 228, 66)

_SLICES = 8
_SLICE_GAP_MM = 5
_MOST_BOXED = 20
_CREDIT = Key("Template: ICBM152 2009a (MNI space)")
_CHECKING_VIEWS = [
    View.at(Axis.SAGITTAL, -8),
    View.at(Axis.CORONAL, -40),
    View.at(Axis.CORONAL, 0),
    *(View.at(Axis.AXIAL, z) for z in (-30, 0, 20, 45)),
]


def lesion_picture(analysis: Analysis, earlier: Analysis | None = None) -> bytes:
    """Three views through the whole brain and eight axial slices, as a PNG."""
    if analysis.standard is None:
        raise RanvierError(f"the lesions cannot be drawn: {analysis.why_not_standard}")
    found = new_lesions(earlier, analysis) if earlier else None
    on_one_grid = earlier is not None and share_standard_space(earlier, analysis)
    new = sorted(found or [], key=len, reverse=True)
    if not on_one_grid and (native := analysis.native):
        new = [
            to_standard(Mask(native.shape, native.affine, v), analysis.to_mni).voxels for v in new
        ]

    lesions = analysis.standard.dense()
    all_new = Mask.standard(np.concatenate([np.empty(0, np.int64), *new])).dense()
    boxed = [Mask.standard(voxels) for voxels in new[:_MOST_BOXED]]
    grey = template() * np.float32(0.62)
    views = [View(axis) for axis in reversed(Axis)] + _telling_slices(lesions, boxed)
    panels = [Panel(view, grey) for view in views]
    for panel in panels:
        panel.fill(lesions, LESION)
        panel.fill(all_new, NEW_LESION)
    for number, lesion in enumerate(map(Mask.dense, boxed), 1):
        for panel in panels:
            panel.box(lesion, str(number))
    keys = _lesion_keys(analysis, has_earlier=earlier is not None, new=found)
    return sheet([legend(keys), *(panel.image for panel in panels)])


def registration_picture(files: ScanFiles, analysis: Analysis) -> bytes:
    """The image where it was placed, under the template's outlines, as a PNG."""
    if files.image is None:
        raise RanvierError("the registration cannot be drawn: the scan has no `image`")
    if analysis.to_mni is None or analysis.native is None:
        raise RanvierError(f"the registration cannot be drawn: {analysis.why_not_standard}")
    image = read_volume(files.image)
    placed = Volume(image.values, analysis.to_mni @ image.affine)
    grey = resampled(placed, STANDARD_SHAPE, STANDARD_AFFINE)
    grey *= 255 / (np.percentile(grey[::2, ::2, ::2], 99.8) or 1)
    lesions = to_standard(analysis.native, analysis.to_mni).dense()
    brain = template() > 0
    ventricles = _ventricles()
    panels = [Panel(view, grey) for view in _CHECKING_VIEWS]
    for panel in panels:
        panel.outline(brain, TEMPLATE)
        panel.outline(ventricles, TEMPLATE)
        panel.outline(lesions, LESION)
    verdict = analysis.why_not_standard or "The yellow lines should follow the brain's edge."
    keys = [
        Key("FAILED its check" if analysis.why_not_standard else "Passed its check"),
        Key("Template's brain and ventricles", TEMPLATE),
        Key("Lesions", LESION),
        _CREDIT,
        Key(""),
        *map(Key, textwrap.wrap(verdict.replace("`", ""), 42, max_lines=8)),
    ]
    return sheet([legend(keys), *(panel.image for panel in panels)])


def _lesion_keys(
    analysis: Analysis, *, has_earlier: bool, new: list[NDArray[np.int64]] | None
) -> list[Key]:
    count = analysis.measures.get("lesion_count", "too many to count")
    millilitres = analysis.measures.get("lesion_volume_mm3", 0) / 1000
    keys = [Key(f"Lesions: {count}, {millilitres:.2f} mL", LESION)]
    if new is None:
        keys += [
            Key("Not comparable with the previous scan" if has_earlier else "No previous scan")
        ]
    else:
        keys += [Key(f"New or enlarging: {len(new)}", NEW_LESION, boxed=True)]
        keys += [Key("Only their new tissue is marked")] if new else []
        keys += [Key(f"Only the {_MOST_BOXED} largest are boxed")] if len(new) > _MOST_BOXED else []
    return [
        *keys,
        Key(""),
        Key("R, L: the patient's right and left"),
        Key("A, P: anterior and posterior"),
        Key("The grey brain is not the patient's"),
        _CREDIT,
    ]


def _telling_slices(lesions: NDArray[np.bool_], new: list[Mask]) -> list[View]:
    """Slices through the largest new lesions, then those with most lesion, kept apart."""
    chosen: list[int] = []
    for lesion in new:
        areas = np.bincount(lesion.indices()[:, 2], minlength=STANDARD_SHAPE[2])
        if areas.any() and not areas[chosen].any():
            chosen.append(int(areas.argmax()))
    areas = lesions.sum(axis=(0, 1))
    fullest = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]
    for index in (*fullest.tolist(), *range(40, 140, 10)):
        if all(abs(index - other) >= _SLICE_GAP_MM for other in chosen):
            chosen.append(index)
    return [View(Axis.AXIAL, index) for index in sorted(chosen[:_SLICES])]


def _ventricles() -> NDArray[np.bool_]:
    """The bodies of the lateral ventricles: the large pools of fluid in a box around them."""
    central = np.zeros(STANDARD_SHAPE, np.bool_)
    central[55:126, 55:162, 82:106] = True
    pools, _ = ndimage.label(ndimage.binary_opening(template_fluid() & central))
    return np.asarray((np.bincount(pools.ravel()) > 3000)[pools] & (pools > 0))
