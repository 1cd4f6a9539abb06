#!/usr/bin/env python3
"""Record what real Terraform knows of each expression in planned.jsonl before apply.

Each line needs "id", "topic" and "expr". In the recorded value, "(unknown)" stands for an
unknown part, and {"(sensitive)": ...} wraps a sensitive one. Expressions can read files/.
"""

import argparse
import shutil
from pathlib import Path
from typing import Any

from record import Record, dumps, loads, workspace


def part(whole: Any, key: str | int) -> Any:
    if isinstance(whole, dict):
        return whole.get(key)
    return whole[key] if isinstance(whole, list) and isinstance(key, int) else None


def sketch(value: Any, unknown: Any, sensitive: Any) -> Any:
    """Join the three trees in which a plan describes a value."""

    def inner(key: str | int) -> Any:
        return sketch(part(value, key), part(unknown, key), part(sensitive, key))

    if unknown is True:
        value = "(unknown)"
    elif isinstance(value, list):
        value = [inner(index) for index in range(len(value))]
    elif isinstance(value, dict):
        value = {key: inner(key) for key in sorted({*value, *(unknown or {})})}
    return {"(sensitive)": value} if sensitive is True else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("terraform", type=Path, help="the terraform binary")
    corpus = Path(__file__).with_name("planned.jsonl")
    cases = [loads(line) for line in corpus.read_text(encoding="utf-8").split("\n") if line]
    results: dict[str, Record] = {}
    with workspace(parser.parse_args().terraform, corpus.parent, wording=False) as tf:
        shutil.copytree(corpus.with_name("files"), tf.root / "files")
        for n, case in enumerate(cases):
            text = f'resource "terraform_data" "e{n}" {{\ntriggers_replace = [{case["expr"]}]\n}}\n'
            (tf.root / f"e{n}.tf").write_text(text, encoding="utf-8")
        while (done := tf.attempt("plan", "-json", "-out=../plan")).returncode:
            found = [loads(line).get("diagnostic", {}) for line in done.stdout.split("\n") if line]
            errors = [d for d in found if d.get("severity") == "error" and "range" in d]
            if not errors:
                raise RuntimeError(f"no expression to blame:\n{done.stdout[-2000:]}{done.stderr}")
            for error in errors:
                file = tf.root / error["range"]["filename"]
                results.setdefault(file.stem, {"error": error["summary"]})
                file.unlink(missing_ok=True)
        for resource in loads(tf.run("show", "-json", "../plan"))["resource_changes"]:
            trees = [resource["change"][key] for key in ("after", "after_unknown", "after_sensitive")]
            results[resource["name"]] = {"value": sketch(*trees)["triggers_replace"][0]}
    lines = [{k: c[k] for k in ("id", "topic", "expr")} | results[f"e{n}"] for n, c in enumerate(cases)]
    corpus.write_text("".join(dumps(line) + "\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main()
