"""What the paper and the thesis found in their own 485 patients. It is context, and no target."""

from typing import NamedTuple

from ranvier.studies.law2019.learners import (
    ADABOOST,
    ENSEMBLE_LR,
    ENSEMBLE_SVM,
    FOREST,
    LR,
    SVM,
    TREE,
)


class Published(NamedTuple):
    auc: float
    sensitivity: float
    specificity: float
    ppv: float
    npv: float


# Tables 2 to 6 of the paper.
PAPER = {
    LR: Published(0.495, 0.496, 0.511, 0.239, 0.765),
    ENSEMBLE_LR: Published(0.511, 0.539, 0.484, 0.245, 0.772),
    SVM: Published(0.524, 0.687, 0.370, 0.253, 0.792),
    ENSEMBLE_SVM: Published(0.510, 0.461, 0.559, 0.245, 0.770),
    TREE: Published(0.618, 0.583, 0.622, 0.324, 0.827),
    FOREST: Published(0.607, 0.591, 0.611, 0.321, 0.828),
    ADABOOST: Published(0.602, 0.530, 0.624, 0.305, 0.811),
}

# Tables 3-1 to 3-10 of the thesis, by how EDSS is given.
THESIS = {
    "number": {
        LR: Published(0.447, 0.490, 0.489, 0.227, 0.757),
        ENSEMBLE_SVM: Published(0.521, 0.505, 0.508, 0.237, 0.773),
        FOREST: Published(0.562, 0.549, 0.546, 0.273, 0.796),
        ADABOOST: Published(0.603, 0.609, 0.541, 0.290, 0.820),
    },
    "category": {
        LR: Published(0.596, 0.636, 0.576, 0.315, 0.840),
        ENSEMBLE_SVM: Published(0.676, 0.645, 0.597, 0.330, 0.847),
        FOREST: Published(0.605, 0.542, 0.597, 0.304, 0.812),
        ADABOOST: Published(0.579, 0.583, 0.557, 0.298, 0.823),
    },
}

# Tables 4-1 to 4-10 of the thesis.
NETWORKS = {
    "LR, EDSS as a number": Published(0.450, 0.451, 0.513, 0.222, 0.749),
    "LR, EDSS as a category": Published(0.599, 0.580, 0.578, 0.291, 0.824),
    "lmDLN": Published(0.550, 0.548, 0.535, 0.270, 0.791),
    "coDLN": Published(0.552, 0.530, 0.543, 0.268, 0.787),
}

# Table 1 of the paper: the mean of each predictor, but the median of EDSS and lesion volume.
BASELINE = {
    "age_years": 50.9,
    "sex_is_female": 0.641,
    "diagnosed_years": 9.3,
    "edss": 6.0,
    "msfc_leg": 0.06,
    "msfc_arm": 0.05,
    "msfc_cognition": 0.02,
    "lesion_volume_mm3": 9321.4,
    "bpf": 0.753,
}
PATIENTS, PROGRESSORS = 485, 115
