"""Affine registration of a brain to the template, with SimpleITK."""

from typing import Any

import numpy as np
import SimpleITK

from ranvier.imaging.brains import Brain, template_brain
from ranvier.imaging.grids import Affine, transformed, voxel_sizes_mm

itk: Any = SimpleITK
_SEED = 1  # SimpleITK reads 0 as "seed from the clock".


def register(brain: Brain) -> Affine | None:
    """The affine from the brain's millimetres to MNI's, or None if the search broke down.

    It matches centres and sizes, then fits 7 and 12 degrees of freedom by Mattes's mutual
    information, which lets a T2 or FLAIR be matched to the template's T1.
    """
    # Threads would sum the metric in an order that depends on their number.
    itk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    target = template_brain()
    fixed, moving = _itk_image(target), _itk_image(brain)
    centre = _centre(target)
    similarity = itk.Similarity3DTransform()
    similarity.SetCenter(centre.tolist())
    similarity.SetTranslation((_centre(brain) - centre).tolist())
    similarity.SetScale((brain.volume_ml / target.volume_ml) ** (1 / 3))
    try:
        _fit(similarity, fixed, moving, shrink=4, samples=15_000, first_step_mm=4)
        affine = itk.AffineTransform(
            similarity.GetMatrix(), similarity.GetTranslation(), similarity.GetCenter()
        )
        _fit(affine, fixed, moving, shrink=2, samples=30_000, first_step_mm=2)
        _fit(affine, fixed, moving, shrink=1, samples=40_000, first_step_mm=0.5)
    except RuntimeError:  # The brain has drifted off the template.
        return None
    from_mni = np.eye(4)
    from_mni[:3, :3] = np.reshape(affine.GetMatrix(), (3, 3))
    from_mni[:3, 3] = affine.TransformPoint((0, 0, 0))
    return np.linalg.inv(from_mni).astype(np.float64)


def _fit(
    transform: Any, fixed: Any, moving: Any, *, shrink: int, samples: int, first_step_mm: float
) -> None:
    """Improve `transform` in place, on images blurred and shrunk by the factor `shrink`."""
    method = itk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.REGULAR)
    share = min(1, samples * shrink**3 / fixed.GetNumberOfPixels())
    method.SetMetricSamplingPercentage(share, _SEED)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(itk.sitkLinear)
    method.SetShrinkFactorsPerLevel([shrink])
    method.SetSmoothingSigmasPerLevel([shrink if shrink > 1 else 0])
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=first_step_mm,
        minStep=first_step_mm / 15,
        numberOfIterations=100,
        relaxationFactor=0.8,
        gradientMagnitudeTolerance=1e-8,
    )
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(transform, inPlace=True)
    method.Execute(fixed, moving)


def _itk_image(brain: Brain) -> Any:
    """Both images keep NIfTI's axes, so ITK's own convention never enters."""
    image = itk.GetImageFromArray(brain.values.T)
    sizes = voxel_sizes_mm(brain.affine)
    image.SetSpacing(sizes.tolist())
    image.SetDirection((brain.affine[:3, :3] / sizes).ravel().tolist())
    image.SetOrigin(brain.affine[:3, 3].tolist())
    return image


def _centre(brain: Brain) -> Affine:
    return transformed(brain.affine, np.argwhere(brain.inside).mean(axis=0))
