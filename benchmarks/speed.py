"""How fast skboot is: ``python -m benchmarks.speed [table ...]``. Run it on an idle machine."""

import argparse

from benchmarks import interfaces, panels, peers, scaling, workloads
from benchmarks.report import print_setting

TABLES = {
    "peers": peers.peers,
    "models": workloads.by_shape,
    "other-data": workloads.other_data,
    "refits": workloads.generic,
    "panels": panels.speed,
    "interfaces": interfaces.interfaces,
    "growth": scaling.growth,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    names = parser.parse_args().tables
    print_setting()
    for name in names:
        TABLES[name]()
