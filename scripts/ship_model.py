"""Copies a trained model into the package, and enters it in the catalog with its checksum."""

import argparse
import shutil

from srtf.files import to_json, write_text
from srtf.inference.shipped import CATALOG, SHIPPED, checksum, find_model, read_catalog


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("model", help="a model file or a training directory")
    parser.add_argument("--flagfile", required=True, help="the committed recipe that trained it")
    parser.add_argument("--purpose", required=True, help="what it is good for, and what not")
    parser.add_argument("--scores", required=True, help="what `srtf evaluate` measured")
    entry = vars(parser.parse_args())
    name, source = entry.pop("name"), find_model(entry.pop("model"))
    entry["sha256"] = checksum(shutil.copyfile(source, SHIPPED / f"{name}.keras"))
    write_text(CATALOG, to_json(read_catalog() | {name: entry}, indent=2) + "\n")


if __name__ == "__main__":
    main()
