"""Disease-modifying drugs by efficacy class."""

import re
from functools import lru_cache

EFFICACY_CLASSES = ("none", "platform", "moderate", "high")

# Generic names, then brands. A drug is recognised by any one whole word of its name.
_NAMES = {
    "platform": """
        interferon peginterferon ifn ifnb glatiramer teriflunomide azathioprine
        avonex rebif betaferon betaseron extavia plegridy copaxone glatopa aubagio""",
    "moderate": """
        dimethyl diroximel monomethyl dimethylfumarate dmf fingolimod siponimod ozanimod ponesimod
        cladribine daclizumab
        tecfidera vumerity bafiertam gilenya tascenso mayzent zeposia ponvory mavenclad zinbryta""",
    "high": """
        natalizumab ocrelizumab ofatumumab ublituximab rituximab alemtuzumab mitoxantrone
        cyclophosphamide ahsct hsct
        tysabri tyruko ocrevus kesimpta briumvi mabthera rituxan lemtrada novantrone""",
}
_EFFICACY = {
    name: EFFICACY_CLASSES.index(efficacy)
    for efficacy, names in _NAMES.items()
    for name in names.split()
}


@lru_cache(maxsize=4096)
def efficacy_of(drug: str) -> int:
    """The drug's position in `EFFICACY_CLASSES`: 0 unless it is known to modify the disease."""
    return max((_EFFICACY.get(word, 0) for word in re.findall("[a-z]+", drug.lower())), default=0)
