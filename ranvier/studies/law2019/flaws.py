"""What a reader should hold against these protocols, which are followed all the same."""

from ranvier.reports.document import Note

COHORT = [
    Note(
        "Only complete cases who stayed for 24 months take part. Those who leave or die may be the "
        "ones who worsen."
    ),
    Note(
        "A rise after month 18 counts as no progression, because it cannot be confirmed in time. "
        "With visits less often than the trial's three months, more progressions are missed."
    ),
    Note(
        "The step that counts depends on the baseline EDSS, so a model can gain from that rule "
        "without knowing anything of the disease."
    ),
    Note(
        "Under-sampling trains each model as if half of all patients progressed. Its outputs rank "
        "patients, and are not risks."
    ),
]
MANY_TESTS = Note("The p values are not corrected for the many comparisons.")
FOLD_TESTS = Note(
    "Folds share most of their training patients, so t-tests and intervals over folds are surer "
    "than they should be."
)
POOLING = Note(
    "The paper's AUC pools the outputs of models from different folds, whose scales differ. That "
    "tends to lower it, and DeLong's test does not allow for it."
)
TUNING = Note(
    "The paper merges the folds' tuned settings into one set, so each held-out patient has helped "
    "to choose them. That leaks the outcome, and the full protocol also gives the AUC without it."
)
