"""Spells the types and signatures in rustdoc's JSON, so that moving a definition changes nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Json = Any


def variant(value: Json) -> tuple[str, Json]:
    """The name and the content of one of rustdoc's enums."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def enclose(opening: str, parts: Iterable[str], closing: str = "") -> str:
    """The parts with commas between them, or nothing if there are none."""
    text = ", ".join(parts)
    return opening + text + closing if text else ""


@dataclass
class Speller:
    paths: Json
    """The table of one crate's JSON that says where each id is defined."""
    self_type: str = "Self"

    def name(self, item_id: int) -> str:
        """The crate and the name, without the private modules between them."""
        if str(item_id) not in self.paths:
            return "(private)"
        crate, *modules, name = self.paths[str(item_id)]["path"]
        if crate in ("std", "core", "alloc"):
            # The first module tells `io::Error` from `fmt::Error`. The prelude's names need none.
            return "::".join([*modules[:1], name]) if name in ("Error", "Result", "Write") else str(name)
        return f"{crate}::{name}"

    def path(self, path: Json) -> str:
        return self.name(path["id"]) + self.arguments(path["args"])

    def arguments(self, arguments: Json) -> str:
        if arguments is None:
            return ""
        kind, content = variant(arguments)
        if kind == "parenthesized":
            return self.call(content["inputs"], content["output"])
        parts = [self.term(argument) for argument in content["args"]]
        for constraint in content["constraints"]:
            kind, binding = variant(constraint["binding"])
            rest = f" = {self.term(binding)}" if kind == "equality" else f": {self.bounds(binding)}"
            parts.append(constraint["name"] + rest)
        return enclose("<", (part for part in parts if part != "'_"), ">")

    def term(self, term: Json) -> str:
        kind, content = variant(term)
        if kind == "type":
            return self.type(content)
        return str(content if kind in ("lifetime", "param") else content["expr"])

    def call(self, inputs: Iterable[Json], output: Json) -> str:
        returns = f" -> {self.type(output)}" if output else ""
        return f"({', '.join(map(self.type, inputs))}){returns}"

    def bounds(self, bounds: Json) -> str:
        parts = []
        for kind, bound in map(variant, bounds):
            if kind == "trait_bound":
                parts.append(("?" if bound["modifier"] == "maybe" else "") + self.path(bound["trait"]))
            elif kind == "use":
                parts.append(f"use<{', '.join(map(self.term, bound))}>")
            else:
                parts.append(bound)
        return " + ".join(sorted(parts))

    def type(self, ty: Json) -> str:
        kind, content = variant(ty)
        match kind:
            case "resolved_path":
                return self.path(content)
            case "generic" | "primitive":
                return self.self_type if content == "Self" else str(content)
            case "tuple":
                return f"({', '.join(map(self.type, content))})"
            case "slice":
                return f"[{self.type(content)}]"
            case "array":
                return f"[{self.type(content['type'])}; {content['len']}]"
            case "borrowed_ref":
                lifetime = "" if content["lifetime"] in (None, "'_") else content["lifetime"] + " "
                return f"&{lifetime}{'mut ' if content['is_mutable'] else ''}{self.type(content['type'])}"
            case "raw_pointer":
                return f"*{'mut' if content['is_mutable'] else 'const'} {self.type(content['type'])}"
            case "impl_trait":
                return f"impl {self.bounds(content)}"
            case "dyn_trait":
                parts = [self.path(bound["trait"]) for bound in content["traits"]] + [content["lifetime"]]
                return f"dyn {' + '.join(sorted(filter(None, parts)))}"
            case "function_pointer":
                return "fn" + self.call((ty for _, ty in content["sig"]["inputs"]), content["sig"]["output"])
            case "qualified_path":
                return f"{self.type(content['self_type'])}::{content['name']}{self.arguments(content['args'])}"
        raise ValueError(f"rustdoc wrote a kind of type that this script does not know: {kind}")

    def parameters(self, generics: Json) -> str:
        """The generic parameters. Their bounds are left to `conditions`."""
        parts = []
        for parameter in generics["params"]:
            kind, content = variant(parameter["kind"])
            if kind == "const":
                parts.append(f"const {parameter['name']}: {self.type(content['type'])}")
            elif kind == "type" and content["default"]:
                parts.append(f"{parameter['name']} = {self.type(content['default'])}")
            elif not content.get("is_synthetic"):
                parts.append(parameter["name"])
        return enclose("<", parts, ">")

    def conditions(self, generics: Json) -> str:
        """A `where` clause with every bound, wherever the source has it."""
        parts = []
        for parameter in generics["params"]:
            kind, content = variant(parameter["kind"])
            if kind == "type" and not content["is_synthetic"]:
                parts += [f"{parameter['name']}: {self.bounds([bound])}" for bound in content["bounds"]]
            elif kind == "lifetime":
                parts += [f"{parameter['name']}: {other}" for other in content["outlives"]]
        for kind, content in map(variant, generics["where_predicates"]):
            if kind == "bound_predicate":
                parts += [f"{self.type(content['type'])}: {self.bounds([bound])}" for bound in content["bounds"]]
            else:
                parts += [f"{content['lifetime']}: {other}" for other in content["outlives"]]
        return enclose(" where ", sorted(parts))

    def function(self, function: Json) -> str:
        """The signature, without the names of its parameters."""
        qualifiers = [word for word in ("async", "unsafe") if function["header"][f"is_{word}"]]
        inputs = function["sig"]["inputs"]
        kind = "method" if inputs and inputs[0][0] == "self" else "fn"
        generics = function["generics"]
        call = self.call((ty for _, ty in inputs), function["sig"]["output"])
        return " ".join([*qualifiers, kind]) + self.parameters(generics) + call + self.conditions(generics)
