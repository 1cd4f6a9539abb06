"""Lists what crates promise to their users, one promise on a line.

An addition only adds lines, unless it breaks a user: the line of a type or a trait also names all that a `match`,
a struct literal or an `impl` must mention.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from signatures import Json, Speller, enclose, variant

RUSTDOC_FLAGS = ["-Zunstable-options", "--output-format=json", "--document-hidden-items"]

# The compiler implements these, and no stable code can name them.
UNSTABLE_TRAITS = {"Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"}


@dataclass
class Item:
    crate: Json
    json: Json

    def __post_init__(self) -> None:
        self.name: str = self.json["name"]
        self.kind, self.content = variant(self.json["inner"])
        self.spell = Speller(self.crate["paths"])
        self.is_hidden = "doc(hidden)" in str(self.json["attrs"])
        self.is_exhaustive = "non_exhaustive" not in self.json["attrs"]

    def children(self, ids: Iterable[int | None]) -> list["Item"]:
        """The items with these ids, without those that are private or hidden."""
        index = self.crate["index"]
        items = [Item(self.crate, index[str(item_id)]) for item_id in ids if str(item_id) in index]
        return [item for item in items if not item.is_hidden]


class Crates:
    """The JSON of crates that may export each other's items."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.roots: list[Item] = []
        self.definitions: dict[str, Item] = {}
        for file in files:
            crate = json.loads(file.read_text())
            self.roots.append(Item(crate, crate["index"][str(crate["root"])]))
            for item_id, place in crate["paths"].items():
                if place["crate_id"] == 0 and item_id in crate["index"]:
                    self.definitions[f"{place['kind']} {place['path']}"] = Item(crate, crate["index"][item_id])

    def promises(self) -> set[str]:
        return {line for path, item in self.exports() for line in describe(path, item)}

    def promises_without_repeats(self) -> set[str]:
        """Like `promises`, but an item with several paths has its details only under one of them."""
        lines = set()
        seen = set()
        for path, item in sorted(self.exports(), key=preference):
            first, *details = describe(path, item)
            lines.add(first)
            if id(item.json) not in seen:
                lines.update(details)
            seen.add(id(item.json))
        return lines

    def exports(self) -> Iterator[tuple[str, Item]]:
        for root in self.roots:
            yield from self.exports_of(root.name, root)

    def exports_of(self, path: str, parent: Item) -> Iterator[tuple[str, Item]]:
        for item in parent.children(parent.content["items" if parent.kind == "module" else "variants"]):
            name = item.name
            if item.kind == "use":
                target = self.target_of(item)
                if target.is_hidden and "doc(inline)" not in str(item.json["attrs"]):
                    continue
                if item.content["is_glob"]:
                    yield from self.exports_of(path, target)
                    continue
                name = item.content["name"]
                item = target
            yield f"{path}::{name}", item
            if item.kind == "module":
                yield from self.exports_of(f"{path}::{name}", item)

    def target_of(self, use: Item) -> Item:
        """What a `use` exports. If that is defined in none of these crates, it is the `use` itself."""
        target_id = str(use.content["id"])
        if target_id in use.crate["index"]:
            return Item(use.crate, use.crate["index"][target_id])
        place = use.crate["paths"][target_id]
        return self.definitions.get(f"{place['kind']} {place['path']}", use)


def preference(export: tuple[str, Item]) -> tuple[bool, int, str]:
    """Sorts first the shortest path in the crate that defines the item."""
    path, item = export
    own_crate = item.crate["index"][str(item.crate["root"])]["name"]
    return not path.startswith(f"{own_crate}::"), path.count("::"), path


def describe(path: str, item: Item) -> Iterator[str]:
    """A line that says what the item is, and then its details."""
    spell = item.spell
    content = item.content
    match item.kind:
        case "module" | "macro":
            yield f"{path}: {item.kind}"
        case "proc_macro":
            yield f"{path}: {content['kind']} macro"
            yield from (f"{path}: takes #[{helper}]" for helper in content["helpers"])
        case "use":
            yield f"{path}: use {spell.name(content['id'])}"
        case "function":
            yield f"{path}: {spell.function(content)}"
            if content["header"]["is_const"]:
                yield f"{path}: is const"
        case "constant" | "assoc_const" | "static":
            yield f"{path}: {'static' if item.kind == 'static' else 'const'} {spell.type(content['type'])}"
        case "type_alias":
            yield f"{path}: type{spell.parameters(content['generics'])} = {spell.type(content['type'])}"
        case "assoc_type":
            default = f" = {spell.type(content['type'])}" if content["type"] else ""
            yield f"{path}: type{enclose(': ', [spell.bounds(content['bounds'])])}{default}"
        case "variant":
            yield f"{path}: variant"
            yield from describe_fields(path, item)
        case "struct":
            yield heading(path, item)
            yield from describe_fields(path, item)
            yield from describe_impls(path, item)
        case "enum":
            yield heading(path, item)
            yield from describe_variants(path, item)
            yield from describe_impls(path, item)
        case "trait":
            yield heading(path, item) + enclose(", extends ", [spell.bounds(content["bounds"])])
            yield from describe_trait(path, item)
        case _:
            raise ValueError(f"{path} is a kind of item that this script does not know: {item.kind}")


def heading(path: str, item: Item) -> str:
    generics = item.content["generics"]
    name = item.spell.name(item.json["id"])
    return f"{path}: {item.kind} {name}{item.spell.parameters(generics)}{item.spell.conditions(generics)}"


def names(items: list[Item]) -> str:
    return "{" + ", ".join(sorted(item.name for item in items)) + "}"


def describe_fields(path: str, item: Item) -> Iterator[str]:
    form, content = variant(item.content["kind"])
    has_names = isinstance(content, dict)
    ids = content["fields"] if has_names else content or []
    fields = item.children(ids)
    for field in fields:
        yield f"{path}.{field.name}: {item.spell.type(field.content)}"
    has_private_fields = len(fields) < len(ids) or (has_names and content["has_stripped_fields"])
    if item.is_exhaustive and not has_private_fields:
        yield f"{path}: {form} literal of exactly {names(fields)}"


def describe_variants(path: str, enum: Item) -> Iterator[str]:
    variants = enum.children(enum.content["variants"])
    for each in variants:
        yield from describe(f"{path}::{each.name}", each)
    if enum.is_exhaustive and len(variants) == len(enum.content["variants"]):
        yield f"{path}: matched by exactly {names(variants)}"


def describe_trait(path: str, trait: Item) -> Iterator[str]:
    for member in trait.children(trait.content["items"]):
        yield from describe(f"{path}::{member.name}", member)
    # A hidden member without a default breaks an `impl` too.
    members = [Item(trait.crate, trait.crate["index"][str(member)]) for member in trait.content["items"]]
    default_in = {"function": "has_body", "assoc_const": "value", "assoc_type": "type"}
    required = [member for member in members if not member.content[default_in[member.kind]]]
    yield f"{path}: implemented by exactly {names(required)}"
    if trait.content["is_dyn_compatible"]:
        yield f"{path}: is dyn compatible"
    for impl in trait.children(trait.content["implementations"]):
        if is_promised(impl):
            yield f"{path}: {spell_impl(impl)}"


def describe_impls(path: str, item: Item) -> Iterator[str]:
    for impl in item.children(item.content["impls"]):
        if not is_promised(impl) or is_for_another_type(impl, item):
            continue
        if impl.content["trait"]:
            yield f"{path}: {spell_impl(impl)}"
            continue
        conditions = impl.spell.conditions(impl.content["generics"])
        for member in impl.children(impl.content["items"]):
            member.spell.self_type = impl.spell.type(impl.content["for"])
            for line in describe(f"{path}::{member.name}", member):
                yield line + enclose(", in an impl", [conditions])


def is_promised(impl: Item) -> bool:
    """Whether users can rely on an impl, and it does not merely follow from another."""
    content = impl.content
    if content["is_negative"] or content["blanket_impl"]:
        return False
    return not content["trait"] or impl.spell.name(content["trait"]["id"]) not in UNSTABLE_TRAITS


def is_for_another_type(impl: Item, item: Item) -> bool:
    """rustdoc lists `impl From<A> for B` under both types. It belongs to `B`, which may be hidden."""
    kind, subject = variant(impl.content["for"])
    return kind == "resolved_path" and subject["id"] != item.json["id"] and str(subject["id"]) in impl.crate["index"]


def spell_impl(impl: Item) -> str:
    spell = impl.spell
    content = impl.content
    members = impl.children(content["items"])
    types = [f"{each.name} = {spell.type(each.content['type'])}" for each in members if each.kind == "assoc_type"]
    head = f"impl {spell.path(content['trait'])} for {spell.type(content['for'])}"
    return head + spell.conditions(content["generics"]) + enclose(" { ", sorted(types), " }")
