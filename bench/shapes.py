"""Configurations whose cost must grow no faster than their size."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from timing import Row, Run, in_turn, timed

PLAN_ONLY = 'step "plan" {\n  config = "1"\n  plan_only = true\n  non_empty_plan = true\n}\n'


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


def growth(scratch: Path, tfacc: Path) -> Iterator[Row]:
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

    for shape, (files_of, size) in shapes.items():
        small, large = in_turn(5, runner(files_of, size), runner(files_of, 10 * size))
        time_ratio = large.seconds / small.seconds
        memory_ratio = large.peak_megabytes / small.peak_megabytes
        case = f"{10 * size:,} {shape}; against {size}"
        result = f"{time_ratio:.1f}x the time, {memory_ratio:.1f}x the memory"
        is_linear = max(time_ratio, memory_ratio) <= 12
        yield Row(case, large, small, result, "at most 12x", is_linear)
