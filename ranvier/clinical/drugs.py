"""Disease-modifying drugs by efficacy class."""

import re
import unicodedata
from functools import lru_cache

EFFICACY_CLASSES = ("none", "platform", "moderate", "high")

# Generic names, then brands. Each is the start of a word, without accents, so that it also fits
# "Interferonbeta", "Glatirameracetat" and "cladribina".
_NAMES = {
    "platform": """
        interferon peginterferon ifn glatiramer teriflunomid azathioprin azatioprin
        avonex rebif betaferon betaseron extavia plegridy copaxone glatopa aubagio""",
    "moderate": """
        dimethyl dimetil diroximel monomethyl dmf bg-?12 fingolimod siponimod ozanimod ponesimod
        cladribin daclizumab
        tecfidera vumerity bafiertam gilenya tascenso mayzent zeposia ponvory mavenclad zinbryta""",
    "high": """
        natalizumab ocrelizumab ofatumumab ublituximab rituximab alemtuzumab mitoxantron
        cyclophosphamid ciclofosfamid ahsct hsct
        tysabri tyruko ocrevus kesimpta briumvi mabthera rituxan lemtrada novantrone""",
}
_PATTERNS = {
    EFFICACY_CLASSES.index(efficacy): re.compile(rf"(?<![a-z])(?:{'|'.join(names.split())})")
    for efficacy, names in _NAMES.items()
}


@lru_cache(maxsize=4096)
def efficacy_of(drug: str) -> int:
    """The drug's position in `EFFICACY_CLASSES`: 0 unless it is known to modify the disease."""
    plain = unicodedata.normalize("NFKD", drug).encode("ascii", "ignore").decode().lower()
    return max((rank for rank, pattern in _PATTERNS.items() if pattern.search(plain)), default=0)
