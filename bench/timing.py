"""Runs commands in turn, times them, and prints the rows of the table."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = Path(os.environ.get("TFACC_PEERS", ROOT / ".peers"))
TERRAFORM = PEERS / "current/bin/terraform"
PLUGINS = PEERS / "current/plugins"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("TF")} | {
    "CHECKPOINT_DISABLE": "1",
    "TF_CLI_CONFIG_FILE": str(ROOT / "tests/peers/offline.tfrc"),
    "TF_LOG_SDK": "off",
    "TF_LOG_SDK_PROTO": "off",
    "TF_LOG_SDK_FRAMEWORK": "off",
}
MOST_SLOWDOWN = 1.15

Command = Sequence[str | Path]


@dataclass
class Run:
    seconds: float
    peak_megabytes: float = 0
    provider_seconds: float = 0
    cpu_seconds: float = 0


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
        run.cpu_seconds = usage.ru_utime + usage.ru_stime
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


def write_case(folder: Path, configuration: str) -> Path:
    folder.mkdir()
    (folder / "main.tf").write_text(configuration)
    return folder


@dataclass
class Row:
    case: str
    ours: Run
    against: Run | None = None
    result: str = ""
    target: str = ""
    met: bool = True
    # The same case at the last release.
    released: Run | None = None

    def show(self) -> bool:
        """Prints the row, and returns whether it holds."""
        verdict = self.target and ("met" if self.met else "MISSED")
        against = shown(self.against.seconds) if self.against else ""
        ratio = self.ours.seconds / self.released.seconds if self.released else 1
        change = f"{ratio - 1:+.0%}" if self.released else ""
        if ratio > MOST_SLOWDOWN:
            change += ", TOO SLOW"
        cells = [self.case, shown(self.ours.seconds), against, self.result, self.target, verdict, change]
        print("| " + " | ".join(cells) + " |", flush=True)
        return self.met and ratio <= MOST_SLOWDOWN


def shown(seconds: float) -> str:
    if seconds < 0.001:
        return f"{seconds * 1e6:.1f} µs"
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def faster(case: str, ours: Run, theirs: Run, target: float = 0, released: Run | None = None) -> Row:
    ratio = theirs.seconds / ours.seconds
    wanted = f"{target:g}x" if target else ""
    return Row(case, ours, theirs, f"{ratio:.1f}x", wanted, ratio >= target, released)


def share(case: str, ours: Run, theirs: Run, at_most: float, released: Run | None = None) -> Row:
    ratio = ours.seconds / theirs.seconds
    return Row(case, ours, theirs, f"{ratio:.0%}", f"at most {at_most:.0%}", ratio <= at_most, released)
