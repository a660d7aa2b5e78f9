"""How fast skboot is: ``python -m benchmarks.speed [table ...]``. Run it on an idle machine."""

import argparse

from benchmarks import effects, evaluation, interfaces, models, panels, peers, scaling, workloads
from benchmarks.report import print_setting

TABLES = {
    "least-squares": models.least_squares,
    "other-linear": models.other_linear,
    "more-models": workloads.more_models,
    "classes": workloads.classes,
    "real": workloads.real_data,
    "wide": workloads.wide,
    "generic": workloads.generic,
    "metrics": evaluation.speed,
    "effects": effects.speed,
    "panels": panels.speed,
    "peers": peers.peers,
    "interfaces": interfaces.interfaces,
    "growth": scaling.growth,
    "limits": scaling.limits,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    names = parser.parse_args().tables
    print_setting()
    for name in names:
        TABLES[name]()
