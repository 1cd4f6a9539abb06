//! Holds the .proto files against the table of rpcs and fields, and the generated code against both.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, fs};

use prost_types::field_descriptor_proto::Label;
use prost_types::{DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorSet};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The only messages of version 5 that are generated: the others are those of version 6 on the wire.
const OWN_TO_VERSION_5: [&str; 4] =
    ["GetProviderSchema", "GetProvisionerSchema", "ValidateProvisionerConfig", "ProvisionResource"];

/// The one message of version 6 that this crate never reads or writes.
const UNUSED: &str = "GetMetadata";

fn compile() -> FileDescriptorSet {
    let files = ["plugin.proto", "tfplugin5.proto", "tfplugin6.proto", "health.proto"];
    let mut set = protox::compile(files, [Path::new(ROOT).join("protos")]).unwrap();
    for file in &mut set.file {
        file.source_code_info = None;
    }
    set
}

fn table() -> BTreeSet<String> {
    include_str!("../wire.tsv").lines().skip(1).map(|row| row.trim_end().to_owned()).collect()
}

fn type_name(field: &FieldDescriptorProto) -> String {
    match field.type_name().strip_prefix('.') {
        Some(name) => name.to_owned(),
        None => field.r#type().as_str_name().trim_start_matches("TYPE_").to_lowercase(),
    }
}

fn enum_rows(scope: &str, enums: &[EnumDescriptorProto], rows: &mut Vec<String>) {
    for item in enums {
        let row = |name, number| format!("enum\t{scope}.{}\t{name}\t{number}", item.name());
        rows.extend(item.value.iter().map(|value| row(value.name(), value.number())));
    }
}

fn message_rows(scope: &str, message: &DescriptorProto, rows: &mut Vec<String>) {
    let name = format!("{scope}.{}", message.name());
    let (maps, nested): (Vec<_>, Vec<_>) = (message.nested_type.iter())
        .partition(|nested| nested.options.as_ref().is_some_and(|options| options.map_entry()));
    for field in &message.field {
        let map = maps.iter().find(|map| type_name(field) == format!("{name}.{}", map.name()));
        let kind = match (map, field.oneof_index) {
            (Some(map), _) => format!("map<{}, {}>\tmap", type_name(&map.field[0]), type_name(&map.field[1])),
            _ if field.proto3_optional() => format!("{}\toptional", type_name(field)),
            (_, Some(at)) => {
                format!("{}\toneof:{}", type_name(field), message.oneof_decl[at as usize].name())
            }
            _ if field.label() == Label::Repeated => format!("{}\trepeated", type_name(field)),
            _ => type_name(field),
        };
        rows.push(format!("field\t{name}\t{}\t{}\t{kind}", field.name(), field.number()));
    }
    enum_rows(&name, &message.enum_type, rows);
    for inner in nested {
        message_rows(&name, inner, rows);
    }
}

pub fn proto_files_match_the_table() {
    let mut written = BTreeSet::new();
    for file in compile().file.iter().filter(|file| file.package().contains("plugin")) {
        let package = file.package();
        let mut rows = Vec::new();
        enum_rows(package, &file.enum_type, &mut rows);
        for message in &file.message_type {
            message_rows(package, message, &mut rows);
        }
        let side = |stream, name: &str| format!("{}{}", if stream { "stream " } else { "" }, &name[1..]);
        for service in &file.service {
            rows.extend(service.method.iter().map(|rpc| {
                let input = side(rpc.client_streaming(), rpc.input_type());
                let output = side(rpc.server_streaming(), rpc.output_type());
                format!("rpc\t{package}.{}\t{}\t\t{input} -> {output}", service.name(), rpc.name())
            }));
        }
        written.extend(rows.iter().map(|row| format!("{package}\t{row}")));
    }
    let differences: Vec<_> = written.symmetric_difference(&table()).cloned().collect();
    assert!(differences.is_empty(), "in only one of protos/ and wire.tsv:\n{}", differences.join("\n"));
}

/// The reason why one set of Rust types can serve both versions.
pub fn version_5_shares_the_messages_of_version_6() {
    let renamed = [
        (".PrepareProviderConfig.", ".ValidateProviderConfig."),
        (".ValidateResourceTypeConfig.", ".ValidateResourceConfig."),
        (".ValidateDataSourceConfig.", ".ValidateDataResourceConfig."),
        (".Configure.", ".ConfigureProvider."),
        (".Stop.", ".StopProvider."),
    ];
    let table = table();
    let own: Vec<_> = (table.iter())
        .filter(|row| row.starts_with("tfplugin5") && !row.contains("\trpc\t") && !row.contains("Provision"))
        .map(|row| row.replace("tfplugin5", "tfplugin6"))
        .map(|row| renamed.iter().fold(row, |row, (old, new)| row.replace(old, new)))
        .filter(|row| !table.contains(row))
        .map(|row| row.split('\t').skip(2).take(2).collect::<Vec<_>>().join("."))
        .collect();
    // No host reads `prepared_config` any more.
    let expected = [
        "tfplugin6.ValidateProviderConfig.Response.prepared_config",
        "tfplugin6.Schema.Attribute.deprecation_message",
        "tfplugin6.Schema.Attribute.write_only",
    ];
    assert_eq!(own, expected);
}

fn read_folder(folder: &Path) -> BTreeMap<String, String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap()))
        .collect()
}

fn share_types(message: &mut DescriptorProto) {
    for name in message.field.iter_mut().filter_map(|field| field.type_name.as_mut()) {
        if !name.contains("Schema") {
            *name = name.replace("tfplugin5", "tfplugin6");
        }
    }
    for nested in &mut message.nested_type {
        share_types(nested);
    }
}

pub fn generated_code_is_fresh() {
    let mut set = compile();
    for file in &mut set.file {
        let package = file.package().to_owned();
        file.message_type.retain(|message| match (package.as_str(), message.name()) {
            (_, "Schema" | "ActionSchema") => true,
            ("tfplugin5", name) => OWN_TO_VERSION_5.contains(&name),
            (_, name) => name != UNUSED,
        });
        for message in &mut file.message_type {
            share_types(message);
        }
    }
    let mut config = prost_build::Config::new();
    let fresh = tempfile::tempdir().unwrap();
    config.btree_map(["."]).compile_well_known_types().out_dir(fresh.path()).compile_fds(set).unwrap();

    let committed = Path::new(ROOT).join("src/wire/generated");
    if env::var_os("TFACC_REGENERATE").is_some() {
        fs::create_dir_all(&committed).unwrap();
        for (name, code) in read_folder(fresh.path()) {
            fs::write(committed.join(name), code).unwrap();
        }
    }
    assert!(
        read_folder(fresh.path()) == read_folder(&committed),
        "src/wire/generated is stale: run this test with TFACC_REGENERATE=1"
    );
}
