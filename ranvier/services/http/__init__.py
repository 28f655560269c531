"""The BentoML services."""

import os

os.environ["BENTOML_DO_NOT_TRACK"] = "true"  # before BentoML is imported; "1" does not work
