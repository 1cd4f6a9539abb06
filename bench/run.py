#!/usr/bin/env python3
"""Time tfacc and the Go harness in turn, and print each ratio beside its target. See docs/performance.md."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = Path(os.environ.get("TFACC_PEERS", ROOT / ".peers")) / "current"
TERRAFORM = PEERS / "bin/terraform"
COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("TF")} | {
    "CHECKPOINT_DISABLE": "1",
    "TF_CLI_CONFIG_FILE": str(ROOT / "tests/peers/offline.tfrc"),
    "TF_LOG_SDK": "off",
    "TF_LOG_SDK_PROTO": "off",
    "TF_LOG_SDK_FRAMEWORK": "off",
}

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

PLAN_ONLY = 'step "plan" {\n  config = "1"\n  plan_only = true\n  non_empty_plan = true\n}\n'

Command = Sequence[str | Path]


@dataclass
class Run:
    seconds: float
    peak_megabytes: float = 0
    provider_seconds: float = 0


def provider_cpu(pid: int) -> float:
    """The CPU time so far of the providers among the descendants of `pid`."""
    try:
        name, _, fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")
        if "(terraform-prov" in name:
            return sum(map(int, fields.split()[11:13])) / os.sysconf("SC_CLK_TCK")
        children = [
            child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
    except OSError:
        return 0
    return sum(provider_cpu(int(child)) for child in children)


def timed(command: Command, cwd: Path = ROOT, env: dict[str, str] | None = None, watch: bool = False) -> Run:
    """Runs a command, which must succeed. The peak is that of the largest process in its tree."""
    run, ended = Run(0), threading.Event()

    def sample(pid: int) -> None:
        while not ended.wait(0.02):
            run.provider_seconds = max(run.provider_seconds, provider_cpu(pid))

    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        child = subprocess.Popen(command, cwd=cwd, env=ENVIRONMENT | (env or {}), stdout=output, stderr=output)
        if watch:
            threading.Thread(target=sample, args=[child.pid]).start()
        _, status, usage = os.wait4(child.pid, 0)
        run.seconds, run.peak_megabytes = time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6
        child.returncode = os.waitstatus_to_exitcode(status)
        ended.set()
        output.seek(0)
        text = output.read().decode(errors="replace")
        if child.returncode != 0 or "running 0 tests" in text or "no tests to run" in text:
            raise SystemExit(f"{command} failed:\n{text}")
    return run


def in_turn(rounds: int, *contestants: Callable[[], Run]) -> list[Run]:
    """The median run of each, after one round to warm up."""
    runs = [[contestant() for contestant in contestants] for _ in range(rounds + 1)][1:]
    return [sorted(own, key=lambda run: run.seconds)[len(own) // 2] for own in zip(*runs)]


def build(*options: str, cwd: Path = ROOT) -> dict[str, Path]:
    """The programs that `cargo build` gives, by name."""
    command = ["cargo", "build", "--test=acc", "--message-format=json-render-diagnostics", *options]
    lines = subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    built = [message for message in map(json.loads, lines) if message.get("executable")]
    return {message["target"]["name"]: Path(message["executable"]) for message in built}


def write_case(folder: Path, configuration: str) -> Path:
    folder.mkdir()
    (folder / "main.tf").write_text(configuration)
    return folder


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


def row(case: str, ours: str, against: str = "", result: str = "", target: str = "", met: bool = True) -> bool:
    verdict = target and ("met" if met else "MISSED")
    print(f"| {case} | {ours} | {against} | {result} | {target} | {verdict} |", flush=True)
    return met


def shown(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def faster(case: str, ours: Run, theirs: Run, target: float = 0) -> bool:
    ratio = theirs.seconds / ours.seconds
    wanted = f"{target:g}x" if target else ""
    return row(case, shown(ours.seconds), shown(theirs.seconds), f"{ratio:.1f}x", wanted, ratio >= target)


def speeds(scratch: Path, release: dict[str, Path], crate: Path, rounds: int) -> list[bool]:
    dev, unoptimised = build(cwd=crate)["acc"], build("--locked", "--workspace")["acc"]
    peer = scratch / "peer"
    timed(["go", "test", "-c", "-trimpath", "-o", peer], ROOT / "fixtures/go/notes", {"CGO_ENABLED": "0"})
    # Or the builds' output would be written out during the first rounds.
    os.sync()
    random = next((PEERS / "plugins/registry.terraform.io/hashicorp/random").glob("*/*/terraform-provider-*"))

    def tfacc(case: Path, engine: str | Path = "embedded", watch: bool = False) -> Run:
        return timed([release["tfacc"], "run", f"--provider=random={random}", "--engine", engine, case], watch=watch)

    theirs, in_release, in_dev, plainly = in_turn(
        rounds,
        lambda: timed([peer], env={"TF_ACC_TERRAFORM_PATH": str(TERRAFORM)}),
        *(partial(timed, [test, "--exact", "lifecycle"]) for test in [release["acc"], dev, unoptimised]),
    )
    met = [
        faster("Three steps, in-process, embedded; against the Go harness", in_release, theirs, 100),
        faster("The same in the dev profile that `tfacc new` writes", in_dev, theirs, 30),
    ]
    faster("The same with nothing optimised", plainly, theirs)

    one = write_case(scratch / "one", 'resource "random_pet" "a" {}')
    theirs, ours, on_cli = in_turn(
        rounds, lambda: replay(one, random), lambda: tfacc(one), lambda: tfacc(one, TERRAFORM)
    )
    met.append(faster("One step, random as a child, embedded; against the replayed commands", ours, theirs, 15))
    met.append(faster("The same on real terraform", on_cli, theirs, 1.5))

    pets = write_case(scratch / "pets", 'resource "random_pet" "a" { count = 1000 }')
    [ours] = in_turn(3, lambda: tfacc(pets, watch=True))
    share = ours.seconds / ours.provider_seconds
    case = "1,000 `random_pet`, embedded; against the provider's CPU time"
    met.append(
        row(case, shown(ours.seconds), shown(ours.provider_seconds), f"{share:.0%}", "at most 125%", share <= 1.25)
    )

    def halves(count: int) -> Path:
        sources = f'resource "terraform_data" "a" {{\n  count = {count // 2}\n  input = count.index\n}}\n'
        users = sources.replace('"a"', '"b"').replace("count.index", "terraform_data.a[count.index].output")
        return write_case(scratch / f"data-{count}", sources + users)

    few, many = halves(1000), halves(10_000)
    theirs, ours = in_turn(3, lambda: tfacc(few), lambda: tfacc(many))
    ratio, peak = ours.seconds / theirs.seconds, ours.peak_megabytes
    case, result = "10,000 `terraform_data`; against 1,000", f"{ratio:.1f}x the time, {peak:.0f} MB"
    met.append(
        row(case, shown(ours.seconds), shown(theirs.seconds), result, "at most 12x, 300 MB", ratio <= 12 and peak < 300)
    )
    return met


def data(name: str, *arguments: str) -> str:
    return "\n".join([f'resource "terraform_data" "{name}" {{', *arguments, "}\n"])


def moved_blocks(size: int) -> dict[str, str]:
    move = "moved {{\n  from = terraform_data.old[{0}]\n  to = terraform_data.new[{0}]\n}}\n"
    moves = "".join(move.format(index) for index in range(size))
    return {"1/main.tf": data("old", f"count = {size}"), "2/main.tf": data("new", f"count = {size}") + moves}


def splat_elements(size: int) -> dict[str, str]:
    count = f"count = {size}"
    return {"main.tf": data("a", count) + data("b", count, "input = element(terraform_data.a[*].id, count.index)")}


def chain(size: int) -> dict[str, str]:
    links = [data(f"n{index + 1}", f"input = terraform_data.n{index}.id") for index in range(size)]
    return {"1/main.tf": data("n0") + "".join(links), "tfacc.hcl": PLAN_ONLY}


def dependent_modules(size: int) -> dict[str, str]:
    calls = 'module "a" { source = "./m" }\nmodule "b" {\n  source = "./m"\n  depends_on = [module.a]\n}\n'
    module = "".join(data(f"n{index}") for index in range(size))
    return {"1/main.tf": calls, "1/m/main.tf": module, "tfacc.hcl": PLAN_ONLY}


def growth(scratch: Path, tfacc: Path) -> list[bool]:
    """Shapes that are easily quadratic, each at one size and at ten times that."""
    shapes = {
        "`moved` blocks": (moved_blocks, 200),
        "uses of `element(a[*].id, count.index)`": (splat_elements, 600),
        "resources in a chain, planned": (chain, 200),
        "resources in a module that depends on as many, planned": (dependent_modules, 200),
    }

    def runner(files_of: Callable[[int], dict[str, str]], size: int) -> Callable[[], Run]:
        case = scratch / f"{files_of.__name__}-{size}"
        for name, text in files_of(size).items():
            (case / name).parent.mkdir(parents=True, exist_ok=True)
            (case / name).write_text(text)
        return partial(timed, [tfacc, "run", case])

    met = []
    for shape, (files_of, size) in shapes.items():
        small, large = in_turn(5, runner(files_of, size), runner(files_of, 10 * size))
        time_ratio = large.seconds / small.seconds
        memory_ratio = large.peak_megabytes / small.peak_megabytes
        case = f"{10 * size:,} {shape}; against {size}"
        result = f"{time_ratio:.1f}x the time, {memory_ratio:.1f}x the memory"
        is_linear = max(time_ratio, memory_ratio) <= 12
        met.append(row(case, shown(large.seconds), shown(small.seconds), result, "at most 12x", is_linear))
    return met


def go_suite(scratch: Path, tfacc: Path) -> list[bool]:
    """The same test binary on terraform alone, and under tfacc."""
    package = ROOT / "fixtures/go/suite/shop"
    tests = scratch / "shop.test"
    timed(["go", "test", "-c", "-trimpath", "-o", tests], package, {"CGO_ENABLED": "0"})
    theirs, ours = in_turn(
        5,
        lambda: timed([tests], package, {"TF_ACC": "1", "TF_ACC_TERRAFORM_PATH": str(TERRAFORM)}),
        lambda: timed([tfacc, "go", "exec", tests], package, {"TF_ACC": "1"}),
    )
    return [faster("A Go suite under `tfacc go`; against the same on terraform", ours, theirs, 7)]


def exploration(scratch: Path, tfacc: Path) -> list[bool]:
    """Every check, on the released local provider."""
    resource = 'resource "local_file" "a" {\n  content = "text"\n  filename = "${path.module}/a.txt"\n}\n'
    example = write_case(scratch / "local_file", resource)
    [ours] = in_turn(3, partial(timed, [tfacc, "explore", "--plugin-dir", PEERS / "plugins", example]))
    case = "`tfacc explore` on a `local_file`, which has 14 attributes"
    return [row(case, shown(ours.seconds), target="under 5 s", met=ours.seconds < 5)]


def new_crate(scratch: Path, tfacc: Path) -> Path:
    timed([tfacc, "new", "notes", "--path", ROOT], scratch)
    crate = scratch / "terraform-provider-notes"
    shutil.copy(ROOT / "Cargo.lock", crate)
    timed(["cargo", "fetch"], crate)
    return crate


def builds(crate: Path) -> list[bool]:
    cold = timed(["cargo", "test", "--no-run"], crate)
    row("Cold build of a new provider with its tests", shown(cold.seconds))

    def edit_and_rebuild(number: int) -> float:
        source = crate / "src/file.rs"
        source.write_text(source.read_text().replace("let writing", f'println!("{number}"); let writing', 1))
        return timed(["cargo", "test", "--no-run"], crate).seconds

    rebuild = statistics.median(map(edit_and_rebuild, range(5)))
    return [row("Rebuild after a one-line edit", shown(rebuild), target="under 5 s", met=rebuild < 5)]


def move_notes_into(crate: Path) -> None:
    """Makes the example provider the crate's own code, which its dev profile leaves unoptimised."""
    shutil.copytree(ROOT / "fixtures/notes/src", crate / "src", dirs_exist_ok=True, copy_function=shutil.copy)
    shutil.copy(ROOT / "fixtures/notes/tests/acc.rs", crate / "tests")
    manifest = (crate / "Cargo.toml").read_text().replace("[lib]\n", '[lib]\nname = "notes"\n')
    more = 'tempfile = "3"\ntracing = { version = "0.1", default-features = false }\n'
    (crate / "Cargo.toml").write_text(manifest.replace("[dependencies]\n", "[dependencies]\n" + more))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="of each short case")
    rounds = parser.parse_args().rounds
    release = build("--locked", "--workspace", "--bin=tfacc", "--release")
    print("| Case | tfacc | Against | Result | Target | |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        crate = new_crate(Path(scratch), release["tfacc"])
        met = builds(crate)
        move_notes_into(crate)
        met += speeds(Path(scratch), release, crate, rounds)
        met += growth(Path(scratch), release["tfacc"])
        met += go_suite(Path(scratch), release["tfacc"])
        met += exploration(Path(scratch), release["tfacc"])
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
