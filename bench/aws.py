"""The released aws provider, on moto."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from timing import PEERS, TERRAFORM, Row, Run, faster, in_turn, share, timed, write_case

PLUGINS = PEERS / "aws/plugins"
PLAIN_COMMANDS = [
    f"init -plugin-dir={PLUGINS}",
    "plan -out=tfplan",
    "apply tfplan",
    "plan -refresh=false",
    "plan",
    "destroy -auto-approve",
]
CASES = 20


@contextmanager
def moto() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [str(PEERS / "aws/bin/moto_server"), "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(port)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def wait_for(port: int) -> None:
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise SystemExit("moto did not listen within two minutes")


def configuration(url: str, name: str) -> str:
    return f"""
provider "aws" {{
  region     = "us-east-1"
  access_key = "test"
  secret_key = "test"
  endpoints {{ ssm = "{url}" }}
}}
resource "aws_ssm_parameter" "a" {{
  name  = "{name}"
  type  = "String"
  value = "text"
}}
"""


def on_plain_terraform(case: Path, env: dict[str, str]) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(case / "main.tf", folder)
        runs = [timed([TERRAFORM, *line.split(" ", 1)], Path(folder), env) for line in PLAIN_COMMANDS]
    return Run(sum(run.seconds for run in runs))


def aws(scratch: Path, tfacc: Path) -> Iterator[Row]:
    with moto() as url:
        # Every other service is moto's too, so that no call leaves this machine.
        env = {"AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_DISABLED": "true"}
        cases = [write_case(scratch / f"aws-{number}", configuration(url, f"p{number}")) for number in range(CASES)]
        command: list[str | Path] = [tfacc, "run", "--plugin-dir", PLUGINS]
        [one] = in_turn(3, lambda: timed([*command, cases[0]], env=env))
        yield faster("One aws resource on moto; against plain terraform", one, on_plain_terraform(cases[0], env), 10)
        many = timed([*command, *cases], env=env)
        row = share("Twenty such cases; against twenty times one", many, Run(CASES * one.seconds), 1 / 3)
        row.result += f", in {many.cpu_seconds:.0f} s of CPU"
        yield row
