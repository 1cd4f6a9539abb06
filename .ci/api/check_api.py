#!/usr/bin/env python3
"""Fails if a published crate has lost or changed anything that was public in the last release.

Run it at the top of the checkout. released.txt lists what that release promised, so no history is needed, and each of
its lines must still hold. If a change breaks a line but no user, as a looser bound does, edit the line with it.

It cannot see what a macro accepts, whether the future of an `async fn` is `Send`, or which feature an item needs.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from listing import RUSTDOC_FLAGS, Crates
from signatures import Json

HERE = Path(__file__).resolve().parent
RELEASED = HERE / "released.txt"


def published_packages(metadata: Json) -> list[Json]:
    return [package for package in metadata["packages"] if package["publish"] != []]


def document_libraries(metadata: Json) -> Crates:
    # The whole workspace, with the features of `cargo doc`, so that what that has compiled serves here too.
    environment = os.environ | {"RUSTDOC": str(HERE / "rustdoc"), "RUSTDOCFLAGS": " ".join(RUSTDOC_FLAGS)}
    command = ["cargo", "doc", "--quiet", "--locked", "--workspace", "--no-deps", "--lib"]
    subprocess.run(command, env=environment, check=True)
    folder = Path(metadata["target_directory"], "doc")
    targets = [target for package in published_packages(metadata) for target in package["targets"]]
    libraries = [target["name"] for target in targets if target["kind"] in (["lib"], ["proc-macro"])]
    return Crates(folder / f"{library}.json" for library in libraries)


def manifest_promises(metadata: Json) -> set[str]:
    lines: set[str] = set()
    for package in published_packages(metadata):
        name = package["name"]
        lines.update(f"{name}: feature {feature}" for feature in package["features"])
        lines.update(f"{name}: default feature {feature}" for feature in package["features"].get("default", []))
        lines.update(f"{name}: program {target['name']}" for target in package["targets"] if target["kind"] == ["bin"])
    return lines


def report(broken: set[str], added: set[str]) -> None:
    """Prints each promise that is broken, and what the same path promises in its place."""
    paths = {line.partition(": ")[0] for line in broken}
    instead = {line for line in added if line.partition(": ")[0] in paths}
    for line in sorted(broken | instead):
        print("-" if line in broken else "+", line)
    print(f"error: the lines marked - were public in the last release, and no longer hold; see {__file__} --help")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--record", metavar="RELEASE", help="write released.txt anew, from the working directory")
    release = parser.parse_args().record

    metadata = json.loads(subprocess.check_output(["cargo", "metadata", "--format-version=1", "--no-deps"]))
    crates = document_libraries(metadata)
    if release:
        lines = sorted(crates.promises_without_repeats() | manifest_promises(metadata))
        RELEASED.write_text("\n".join([f"# The public API of release {release}, as check_api.py records it.", *lines, ""]))
        return 0

    released = {line for line in RELEASED.read_text().splitlines() if not line.startswith("#")}
    current = crates.promises() | manifest_promises(metadata)
    if released <= current:
        print(f"all {len(released)} promises of the last release hold")
        return 0
    report(released - current, current - released)
    return 1


if __name__ == "__main__":
    sys.exit(main())
