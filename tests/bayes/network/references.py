"""The same networks in pyAgrum and pgmpy."""

import gzip
import warnings
from pathlib import Path

from tests.shared_data import data_file

NETWORKS = ["asia", "child", "alarm", "hailfinder", "win95pts", "andes", "munin1"]


def network_file(name):
    return data_file(f"networks/{name}.bif.gz")


def bif_text(name):
    return gzip.decompress(network_file(name).read_bytes()).decode()


def in_pyagrum(text, folder):
    with warnings.catch_warnings(action="ignore"):
        import pyagrum

    (path := Path(folder, "network.bif")).write_text(text)
    return pyagrum.loadBN(str(path))


def in_pgmpy(text):
    from pgmpy.readwrite import BIFReader

    return BIFReader(string=text).get_model()
