//! `tfacc docs`.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use tfacc_peers::{provider, workspace};
use tfacc_proto::plugin::{Provider, Server};
use tfacc_proto::{Function, Parameter, Schemas};
use tfacc_value::{Attribute, Block, NestedBlock, NestedType, Nesting, Schema, Type};

use crate::outside::{Place, exits};
use crate::support::{provider_binary, says, trials};

trials! {
    plain: the_examples_pages_are_up_to_date, every_kind_of_member_is_shown, each_kind_of_stale_page_fails_the_check,
        what_an_author_wrote_is_never_changed, a_hand_written_page_can_have_its_schema_kept,
        files_saved_on_windows_give_the_same_pages, a_wrong_call_writes_nothing,
        only_an_unedited_page_is_removed;
    with_peers: a_go_provider_gets_its_pages;
}

/// A provider with a member of each kind. `E2E_RESOURCE` names one more resource.
pub fn serve_zoo() -> ExitCode {
    struct Zoo;
    impl Provider for Zoo {}

    let text = || Attribute::required(Type::String);
    let mut secret = Attribute::optional(Type::String);
    secret.sensitive = true;
    secret.write_only = true;
    secret.deprecated = Some("Use `name`.".into());
    secret.description = "First line.\r\n\r\nSecond paragraph.".into();
    let mut id = Attribute::computed(Type::String);
    id.optional = true;
    let visit = Type::object([("by", Type::object([("name", Type::String)])), ("paid", Type::Bool)]);
    let keepers = [("name".into(), text()), ("age".into(), Attribute::computed(Type::Number))];
    let mut cage = Block::new([
        ("id", id),
        ("name", text()),
        ("secret", secret),
        ("anything", Attribute::optional(Type::Dynamic)),
        ("pair", Attribute::optional(Type::tuple([Type::Bool, Type::Number]))),
        ("keepers", Attribute::optional(NestedType::new(Nesting::Map, keepers))),
        ("visits", Attribute::computed(Type::map(Type::list(visit)))),
    ]);
    let mut door = NestedBlock::new(Nesting::List, Block::new([("side", text())]));
    door.min_items = 1;
    door.max_items = 2;
    door.block
        .blocks
        .insert("lock".into(), NestedBlock::new(Nesting::Single, Block::new([("code", text())])));
    cage.blocks.insert("door".into(), door);
    let status = Block::new([("clean", Attribute::computed(Type::Bool))]);
    cage.blocks.insert("status".into(), NestedBlock::new(Nesting::Set, status));
    cage.description = "A \"cage\": for one\n`animal`.\n\n---\n\nMore.".into();
    cage.deprecated = Some("Use a park.".into());

    let mut sound = Parameter::new("sound", Type::list(Type::Bool));
    sound.allow_null = true;
    let mut roar = Function::new(vec![sound], Type::String);
    roar.variadic = Some(Parameter::new("times", Type::Number));
    roar.summary = "Roars.".into();

    let mut schemas = Schemas::default();
    schemas.resources.insert("zoo_cage".into(), Schema::new(0, cage));
    schemas.resources.extend(std::env::var("E2E_RESOURCE").ok().map(|name| (name, Schema::default())));
    schemas.data_sources.insert("zoo".into(), Schema::default());
    schemas.state_stores.insert("zoo_vault".into(), Schema::default());
    schemas.functions.insert("roar".into(), roar);
    Server::provider(schemas, || Zoo).run("hashicorp/zoo")
}

fn docs(place: &Place, provider: &str, arguments: &[&str]) -> Command {
    let mut command = place.tfacc(&["docs", "--provider"]);
    command.arg(provider_binary(provider)).args(arguments);
    command
}

/// The files below `folder`, by their paths from it.
fn files(folder: &Path) -> Vec<String> {
    let listed = exits(0, Command::new("find").arg(folder).args(["-type", "f", "-printf", "%P\n"])).stdout;
    let mut files: Vec<_> = listed.lines().map(String::from).collect();
    files.sort();
    files
}

fn the_examples_pages_are_up_to_date() {
    let mut check = docs(&Place::new(), "bookmarks", &["--check"]);
    check.env_remove("TMPDIR").current_dir(workspace().join("fixtures/bookmarks"));
    assert_eq!(exits(0, &mut check).stdout, "tfacc's pages in docs are up to date\n");
}

fn every_kind_of_member_is_shown() {
    let place = Place::new();
    place
        .write("examples/resources/zoo_cage/resource.tf", "first = 1\n")
        .write("examples/resources/zoo_cage/resource_fenced.tf", "# ```\nsecond = 2")
        .write("examples/resources/zoo_cage/variables.tf", "not shown")
        .write("examples/resources/zoo_cage/import-by-string-id.tf", "import {}")
        .write("examples/resources/zoo_gone/resource.tf", "")
        .write("examples/functions/roar/function.tf", "roar = 1");
    exits(0, &mut docs(&place, "zoo", &[])).says(&["warning: examples/resources/zoo_gone is on no page"]);
    let pages = [
        "data-sources/zoo.md",
        "functions/roar.md",
        "index.md",
        "resources/cage.md",
        "state-stores/vault.md",
    ];
    assert_eq!(files(&place.path("docs")), pages);
    insta::assert_snapshot!(
        "pages",
        place.read("docs/resources/cage.md") + &place.read("docs/functions/roar.md")
    );
    place.assert_tidy();
}

fn each_kind_of_stale_page_fails_the_check() {
    let place = Place::new();
    let is_stale = |finding: &str| {
        let before = place.path("docs").exists().then(|| files(&place.path("docs")));
        exits(1, &mut docs(&place, "notes", &["--check"])).says(&[finding]);
        assert_eq!(place.path("docs").exists().then(|| files(&place.path("docs"))), before);
        exits(1, &mut docs(&place, "notes", &["--check"]));
        exits(0, &mut docs(&place, "notes", &[]));
        exits(0, &mut docs(&place, "notes", &["--check"]));
    };
    is_stale("missing: docs/ephemeral-resources/draft.md");
    let page = place.read("docs/resources/note.md");
    place.write("docs/resources/note.md", page.replace("(Number)", "(String)"));
    is_stale("changed: docs/resources/note.md");
    place.write("examples/actions/notes_append/action.tf", "new = 1");
    is_stale("changed: docs/actions/append.md");
    place.write("docs/data-sources/gone.md", &page);
    is_stale("left over: docs/data-sources/gone.md");
    assert!(!place.path("docs/data-sources/gone.md").exists());
}

fn only_an_unedited_page_is_removed() {
    let place = Place::new();
    exits(0, &mut docs(&place, "notes", &[]));
    let page = place.read("docs/resources/note.md");
    let edited = format!("{page}\nMy notes.\n");
    place.write("docs/resources/id_notes.md", &edited);
    place.write("docs/resources/gone.md", format!("\u{feff}{}", page.replace('\n', "\r\n")));
    exits(0, &mut docs(&place, "notes", &[]))
        .says(&["removed docs/resources/gone.md", "id_notes.md is left over, but was edited"]);
    assert_eq!(place.read("docs/resources/id_notes.md"), edited);
}

fn what_an_author_wrote_is_never_changed() {
    let place = Place::new();
    exits(0, &mut docs(&place, "notes", &["--out", "generated"]));
    let generated = place.read("generated/resources/note.md");
    let mark = generated.lines().nth(1).unwrap();
    let quoting = format!("mine\n\n{mark}\n");
    let own: [(&str, &[u8]); 7] = [
        ("docs/index.md", b"caf\xe9"),
        ("docs/resources/note.md", quoting.as_bytes()),
        ("docs/resources/gone.md", b"mine"),
        ("docs/data-sources/folder.html.markdown", b"mine"),
        ("docs/actions/notes_append.md", b""),
        ("docs/guides/copied.md", generated.as_bytes()),
        ("docs/resources/note.md.bak", generated.as_bytes()),
    ];
    for (file, bytes) in own {
        place.write(file, bytes);
    }
    exits(0, &mut docs(&place, "notes", &[]));
    let checked = exits(0, &mut docs(&place, "notes", &["--check"]));
    for (file, _) in &own[..5] {
        says(&checked.stdout, &[&format!("not checked: {file} is not tfacc's")]);
    }
    for (file, bytes) in own {
        assert_eq!(fs::read(place.path(file)).unwrap(), bytes, "{file}");
    }
    assert!(
        !place.path("docs/data-sources/folder.md").exists() && !place.path("docs/actions/append.md").exists()
    );
}

fn a_hand_written_page_can_have_its_schema_kept() {
    let place = Place::new();
    let before = "\u{feff}# Mine\r\n<!-- begin tfacc schema -->\r\n";
    let after = "\r\n<!-- end tfacc schema -->\r\nMore";
    place.write("docs/resources/note.md", format!("{before}outdated{after}"));
    exits(1, &mut docs(&place, "notes", &["--check"])).says(&["changed: docs/resources/note.md"]);
    exits(0, &mut docs(&place, "notes", &[]));
    let page = place.read("docs/resources/note.md");
    let schema = page.strip_prefix(before).unwrap().strip_suffix(after).unwrap();
    assert!(schema.starts_with("## Schema\r\n") && schema.contains("- `bytes` (Number)"), "{schema}");
    exits(0, &mut docs(&place, "notes", &["--check"]));

    for broken in
        [format!("{before}mine"), format!("{after}{before}"), format!("{before}mine{before}{after}")]
    {
        place.write("docs/resources/note.md", &broken);
        exits(2, &mut docs(&place, "notes", &[])).says(&["docs/resources/note.md must have"]);
        assert_eq!(place.read("docs/resources/note.md"), broken);
    }
}

fn files_saved_on_windows_give_the_same_pages() {
    let place = Place::new();
    let example = "examples/resources/zoo_cage/resource.tf";
    place.write(example, "a = 1\nb = 2\n");
    exits(0, &mut docs(&place, "zoo", &[]));
    for file in [example, "docs/resources/cage.md"] {
        place.write(file, format!("\u{feff}{}", place.read(file).replace('\n', "\r\n")));
        assert_eq!(exits(0, &mut docs(&place, "zoo", &["--check"])).stdout.lines().count(), 1);
    }
}

fn a_wrong_call_writes_nothing() {
    let place = Place::new();
    for (name, error) in [("zoo_../../up", "cannot name a page"), ("cage", "would share the page")] {
        exits(2, docs(&place, "zoo", &[]).env("E2E_RESOURCE", name)).says(&[error]);
    }
    exits(2, &mut docs(&place, "zoo", &["--examples", "absent"])).says(&["absent is no folder"]);
    exits(2, &mut place.tfacc(&["docs", "--provider", "/bin/true"])).says(&["NAME=PATH"]);
    exits(2, &mut place.tfacc(&["docs", "--provider", "zoo=/bin/true"])).says(&["cannot get the schemas"]);
    place.write("examples/resources/zoo_cage/resource.tf", b"caf\xe9");
    exits(2, &mut docs(&place, "zoo", &[])).says(&["cannot read examples/resources/zoo_cage/resource.tf"]);
    assert!(!place.path("docs").exists());
}

fn a_go_provider_gets_its_pages() {
    let place = Place::new();
    exits(0, place.tfacc(&["docs", "--provider"]).arg(provider("tls")));
    let page = place.read("docs/resources/cert_request.md");
    says(&page, &["- `private_key_pem` (String, Sensitive)", "- `subject` (Block List)"]);
    says(
        page.split_once("### Nested Schema for `subject`").unwrap().1,
        &["- `street_address` (List of String)"],
    );
    says(&place.read("docs/ephemeral-resources/private_key.md"), &["# tls_private_key (Ephemeral Resource)"]);
}
