#!/usr/bin/env python3
"""Time tfacc, its peers and its last release in turn, and print each ratio beside its target.

See docs/performance.md.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from aws import aws
from checkout import LAST_RELEASE, Checkout, last_release
from shapes import growth
from timing import ENVIRONMENT, PLUGINS, ROOT, TERRAFORM, Row, Run, faster, in_turn, share, timed, write_case

COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"

# What terraform-plugin-testing runs for one step with one state check.
REPLAYED = [
    "version -json",
    "init -no-color -input=false -upgrade",
    "plan -no-color -input=false -out=tfplan",
    "show -json tfplan",
    "apply -no-color -input=false tfplan",
    "show -json",
    "plan -no-color -input=false -refresh=false -out=tfplan",
    "show -json tfplan",
    "plan -no-color -input=false -out=tfplan",
    "show -json tfplan",
    "show -json",
    "destroy -no-color -input=false -auto-approve -refresh=false",
]


def replay(case: Path, random: Path) -> Run:
    """The twelve commands against a provider that is already running, whose start is not counted."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(case / "main.tf", folder)
        env = ENVIRONMENT | {"TF_PLUGIN_MAGIC_COOKIE": COOKIE, "PLUGIN_PROTOCOL_VERSIONS": "5", "TMPDIR": folder}
        with subprocess.Popen([random], env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as child:
            try:
                assert child.stdout
                address = {"Network": "unix", "String": child.stdout.readline().split("|")[3]}
                entry = {"Protocol": "grpc", "ProtocolVersion": 5, "Pid": child.pid, "Test": True, "Addr": address}
                attach = {"TF_REATTACH_PROVIDERS": json.dumps({"registry.terraform.io/hashicorp/random": entry})}
                return Run(sum(timed([TERRAFORM, *line.split()], Path(folder), attach).seconds for line in REPLAYED))
            finally:
                child.kill()


def builds(today: Checkout, released: Checkout) -> Iterator[Row]:
    ours = today.build_new_crate()
    before = released.build_new_crate()
    yield share(f"Cold build of a new provider with its tests; against {LAST_RELEASE}", ours, before, 1 / 2, before)
    ours, before = in_turn(5, today.edit_and_rebuild, released.edit_and_rebuild)
    yield Row("Rebuild after a one-line edit", ours, target="under 5 s", met=ours.seconds < 5, released=before)


def census(today: Checkout, released: Checkout) -> Iterator[Row]:
    ours, before = in_turn(9, today.clean_census, released.clean_census)
    yield share(f"A clean census, in-process; against {LAST_RELEASE}", ours, before, 1 / 3, before)


def three_steps(today: Checkout, released: Checkout, rounds: int) -> Iterator[Row]:
    peer = today.scratch / "peer"
    timed(["go", "test", "-c", "-trimpath", "-o", peer], ROOT / "fixtures/go/notes", {"CGO_ENABLED": "0"})
    tests = [today.release_test, released.release_test, today.dev_test(), released.dev_test()]
    tests += [today.unoptimised_test, released.unoptimised_test]
    # Or the builds' output would be written out during the first rounds.
    os.sync()
    theirs, *runs = in_turn(
        rounds,
        lambda: timed([peer], env={"TF_ACC_TERRAFORM_PATH": str(TERRAFORM)}),
        *(partial(timed, [test, "--exact", "lifecycle"]) for test in tests),
    )
    yield faster("Three steps, in-process, embedded; against the Go harness", runs[0], theirs, 120, runs[1])
    yield faster("The same in the dev profile that `tfacc new` writes", runs[2], theirs, 30, runs[3])
    yield faster("The same with nothing optimised", runs[4], theirs, released=runs[5])


def halves(scratch: Path, count: int) -> Path:
    sources = f'resource "terraform_data" "a" {{\n  count = {count // 2}\n  input = count.index\n}}\n'
    users = sources.replace('"a"', '"b"').replace("count.index", "terraform_data.a[count.index].output")
    return write_case(scratch / f"data-{count}", sources + users)


def cases(today: Checkout, released: Checkout, rounds: int) -> Iterator[Row]:
    scratch = today.scratch
    random = next((PLUGINS / "registry.terraform.io/hashicorp/random").glob("*/*/terraform-provider-*"))

    def on_both(case: Path, engine: str | Path = "embedded", watch: bool = False) -> list[partial[Run]]:
        arguments = ["run", f"--provider=random={random}", "--engine", str(engine), str(case)]
        return [partial(timed, [checkout.tfacc, *arguments], watch=watch) for checkout in [today, released]]

    one = write_case(scratch / "one", 'resource "random_pet" "a" {}')
    theirs, *runs = in_turn(rounds, lambda: replay(one, random), *on_both(one), *on_both(one, TERRAFORM))
    yield faster("One step, random as a child, embedded; against the replayed commands", runs[0], theirs, 25, runs[1])
    yield faster("The same on real terraform", runs[2], theirs, 1.5, runs[3])

    pets = write_case(scratch / "pets", 'resource "random_pet" "a" { count = 1000 }')
    ours, before = in_turn(3, *on_both(pets, watch=True))
    case = "1,000 `random_pet`, embedded; against the provider's CPU time"
    yield share(case, ours, Run(ours.provider_seconds), 1.25, before)

    few, ours, before = in_turn(5, on_both(halves(scratch, 1000))[0], *on_both(halves(scratch, 10_000)))
    ratio = ours.seconds / few.seconds
    result = f"{ratio:.1f}x the time, {ours.peak_megabytes:.0f} MB"
    met = ratio <= 12 and ours.peak_megabytes < 300
    yield Row("10,000 `terraform_data`; against 1,000", ours, few, result, "at most 12x, 300 MB", met, before)


def go_suite(scratch: Path, tfacc: Path) -> Iterator[Row]:
    """The same test binary on terraform alone, and under tfacc."""
    package = ROOT / "fixtures/go/suite/shop"
    tests = scratch / "shop.test"
    timed(["go", "test", "-c", "-trimpath", "-o", tests], package, {"CGO_ENABLED": "0"})
    theirs, ours = in_turn(
        5,
        lambda: timed([tests], package, {"TF_ACC": "1", "TF_ACC_TERRAFORM_PATH": str(TERRAFORM)}),
        lambda: timed([tfacc, "go", "exec", tests], package, {"TF_ACC": "1"}),
    )
    yield faster("A Go suite under `tfacc go`; against the same on terraform", ours, theirs, 7)


def exploration(scratch: Path, tfacc: Path) -> Iterator[Row]:
    """Every check, on the released local provider."""
    resource = 'resource "local_file" "a" {\n  content = "text"\n  filename = "${path.module}/a.txt"\n}\n'
    example = write_case(scratch / "local_file", resource)
    [ours] = in_turn(3, partial(timed, [tfacc, "explore", "--plugin-dir", PLUGINS, example]))
    case = "`tfacc explore` on a `local_file`, which has 14 attributes"
    yield Row(case, ours, target="under 5 s", met=ours.seconds < 5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=61, help="of each short case")
    rounds = parser.parse_args().rounds
    subprocess.run([ROOT / ".ci/peers", "aws"], check=True, stdout=subprocess.DEVNULL)
    with tempfile.TemporaryDirectory() as scratch:
        today = Checkout(ROOT, Path(scratch) / "today")
        released = Checkout(last_release(), Path(scratch) / "released")
        rows = chain(
            census(today, released),
            cases(today, released, rounds),
            aws(today.scratch, today.tfacc),
            builds(today, released),
            three_steps(today, released, rounds),
            growth(today.scratch, today.tfacc),
            go_suite(today.scratch, today.tfacc),
            exploration(today.scratch, today.tfacc),
        )
        print(f"| Case | tfacc | Against | Result | Target | | Since {LAST_RELEASE} |")
        print("|---|---|---|---|---|---|---|")
        holds = [row.show() for row in rows]
    return 0 if all(holds) else 1


if __name__ == "__main__":
    raise SystemExit(main())
