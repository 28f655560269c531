"""FreeSurfer's label numbers, which SynthSeg, SAMSEG and FastSurfer share."""

NUCLEI = {
    "thalamus_left_mm3": 10,
    "thalamus_right_mm3": 49,
    "putamen_left_mm3": 12,
    "putamen_right_mm3": 51,
    "caudate_left_mm3": 11,
    "caudate_right_mm3": 50,
    "pallidum_left_mm3": 13,
    "pallidum_right_mm3": 52,
}

# What FreeSurfer's BrainSegVolNotVent covers, which leaves out the brain stem.
PARENCHYMA = frozenset(
    (
        *(2, 41, 3, 42),  # cerebral white matter and cortex
        *(7, 46, 8, 47),  # cerebellum
        *NUCLEI.values(),
        *(17, 53, 18, 54, 26, 58, 28, 60),  # hippocampus, amygdala, accumbens, diencephalon
        *(25, 57, *range(77, 83), 99),  # lesions
        *(30, 62),  # vessels within the basal ganglia
        *range(251, 256),  # corpus callosum
        *range(1000, 5003),  # parcels of cortex and white matter
        *range(11100, 12176),  # Destrieux's parcels of cortex
    )
)
CSF = 24
INTRACRANIAL = PARENCHYMA | {
    CSF,
    *(4, 43, 5, 44, 14, 15, 72),  # ventricles
    *(31, 63),  # choroid plexus
    *(16, 85),  # brain stem and optic chiasm
}
