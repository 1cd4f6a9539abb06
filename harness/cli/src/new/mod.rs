//! `tfacc new`.

mod source;

use std::path::Path;
use std::process::ExitCode;
use std::{fs, io};

use tfacc::command::Printer;

use self::source::Source;
use crate::arguments::{self, PREFIX};
use crate::output::{print, write_file};

const TEMPLATES: [(&str, &str); 11] = [
    ("Cargo.toml", include_str!("templates/Cargo.toml.in")),
    (".cargo/config.toml", include_str!("templates/config.toml.in")),
    (".github/workflows/release.yml", include_str!("templates/release.yml.in")),
    (".github/workflows/test.yml", include_str!("templates/test.yml.in")),
    (".gitignore", "/dist\n/target\n*.snap.new\n"),
    ("examples/resources/{{name}}_file/import.sh", "terraform import {{name}}_file.greeting greeting.txt\n"),
    ("examples/resources/{{name}}_file/resource.tf", include_str!("templates/resource.tf.in")),
    ("src/file.rs", include_str!("templates/file.rs.in")),
    ("src/lib.rs", include_str!("templates/lib.rs.in")),
    ("src/main.rs", include_str!("templates/main.rs.in")),
    ("tests/acc.rs", include_str!("templates/acc.rs.in")),
];

pub fn run(arguments: arguments::New) -> Result<ExitCode, String> {
    let source = match (arguments.git, arguments.path) {
        (Some(url), _) => Source::git(url, arguments.rev)?,
        (None, Some(folder)) => Source::folder(&folder)?,
        (None, None) => Source::own()?,
    };
    let name = arguments.name;
    let dependencies = source.dependencies();
    let folder = format!("{PREFIX}{name}");
    fs::create_dir(&folder).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => format!("{folder} exists already: move it, or choose another name"),
        _ => format!("cannot create {folder}: {error}"),
    })?;
    for (file, template) in TEMPLATES {
        let file = file.replace("{{name}}", &name);
        // The dependencies come last, so that nothing in a path or a URL is taken for a placeholder.
        let text = template
            .replace("{{name}}", &name)
            .replace("{{library}}", &folder.replace('-', "_"))
            .replace("{{rust}}", env!("CARGO_PKG_RUST_VERSION"))
            .replace("{{dependencies}}", &dependencies);
        if let Err(error) = write_file(&Path::new(&folder).join(&file), &text) {
            let _ = fs::remove_dir_all(&folder);
            return Err(format!("cannot write {folder}/{file}: {error}"));
        }
    }
    let printer = Printer::new(&io::stdout());
    print(&printer.text(&format!("wrote {folder}, which takes tfacc from {source}")))?;
    if source.is_local() {
        print("note: its CI workflows need a source that other machines can reach; see Cargo.toml")?;
    }
    print(&format!("next: cd {folder} && cargo test"))?;
    Ok(ExitCode::SUCCESS)
}
