"""Builds what is timed, from today's source or from the last release's."""

import json
import re
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

from timing import ROOT, Run, timed

LAST_RELEASE = "fc1d6e7"
WORKSPACE = ["--locked", "--workspace", "--exclude=terraform-provider-bookmarks"]
# By itself, as a provider's test is. With the whole workspace it would link the command's features too.
EXAMPLES_TEST = ["--locked", "--package=terraform-provider-notes", "--test=acc"]
UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3}


def build(folder: Path, *options: str) -> dict[str, Path]:
    """The programs that `cargo build` gives, by name."""
    command = ["cargo", "build", "--message-format=json-render-diagnostics", *options]
    lines = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    built = [message for message in map(json.loads, lines) if message.get("executable")]
    return {message["target"]["name"]: Path(message["executable"]) for message in built}


def last_release() -> Path:
    """Its source, which is kept with its builds."""
    folder = ROOT / "target" / LAST_RELEASE
    if not folder.exists():
        archive = subprocess.run(["git", "archive", LAST_RELEASE], cwd=ROOT, check=True, stdout=subprocess.PIPE)
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder.resolve()


class Checkout:
    def __init__(self, root: Path, scratch: Path) -> None:
        self.root = root
        self.scratch = scratch
        scratch.mkdir()
        release = build(root, *WORKSPACE, "--release", "--bin=tfacc", "--bench=census")
        self.tfacc = release["tfacc"]
        self.census_bench = release["census"]

    @cached_property
    def release_test(self) -> Path:
        return build(self.root, *EXAMPLES_TEST, "--release")["acc"]

    @cached_property
    def unoptimised_test(self) -> Path:
        return build(self.root, *EXAMPLES_TEST)["acc"]

    @cached_property
    def new_crate(self) -> Path:
        timed([self.tfacc, "new", "notes", "--path", self.root], self.scratch)
        crate = self.scratch / "terraform-provider-notes"
        shutil.copy(self.root / "Cargo.lock", crate)
        timed(["cargo", "fetch"], crate)
        return crate

    def build_new_crate(self) -> Run:
        return timed(["cargo", "test", "--no-run"], self.new_crate)

    def edit_and_rebuild(self) -> Run:
        source = self.new_crate / "src/file.rs"
        source.write_text(source.read_text().replace("let writing", 'println!("edit"); let writing', 1))
        return self.build_new_crate()

    def dev_test(self) -> Path:
        """Makes the example provider the new crate's own code, which its dev profile leaves unoptimised."""
        crate = self.new_crate
        example = self.root / "fixtures/notes"
        shutil.copytree(example / "src", crate / "src", dirs_exist_ok=True, copy_function=shutil.copy)
        shutil.copy(example / "tests/acc.rs", crate / "tests")
        manifest = (crate / "Cargo.toml").read_text().replace("[lib]\n", '[lib]\nname = "notes"\n')
        more = 'tempfile = "3"\ntracing = { version = "0.1", default-features = false }\n'
        (crate / "Cargo.toml").write_text(manifest.replace("[dependencies]\n", "[dependencies]\n" + more))
        return build(crate, "--test=acc")["acc"]

    def clean_census(self) -> Run:
        with subprocess.Popen([self.census_bench], stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True) as bench:
            assert bench.stdout
            line = next(line for line in bench.stdout if line.startswith("clean census of this process"))
            # What follows takes seconds, and is no part of this row.
            bench.kill()
        number, unit = re.findall(r"median +([\d.]+)(\S+)", line)[0]
        return Run(float(number) * UNITS[unit])
