//! Where a new crate takes the SDK and the harness from. It is never a registry, where others may own the names.

use std::fmt;
use std::path::Path;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CHOOSE: &str = "say where tfacc is with --git URL or --path DIR";

/// What the harness depends on. A package names these by version alone.
const PARTS: [&str; 8] = [
    "leakcheck",
    "tfacc-engine",
    "tfacc-hcl",
    "tfacc-macros",
    "tfacc-proto",
    "tfacc-sdk",
    "tfacc-sdk-macros",
    "tfacc-value",
];

pub enum Source {
    Git { url: String, rev: Option<String> },
    Checkout(String),
    Packages(String),
}

impl Source {
    /// The source of this command, as build.rs found it.
    pub fn own() -> Result<Self, String> {
        if let Some(url) = option_env!("TFACC_BUILT_FROM_GIT") {
            return Self::git(url.into(), option_env!("TFACC_BUILT_FROM_REV").map(Into::into));
        }
        let folder = option_env!("TFACC_BUILT_FROM_PATH")
            .ok_or_else(|| format!("this command does not know where it was built from: {CHOOSE}"))?;
        Self::folder(Path::new(folder))
            .map_err(|error| format!("the source of this command is gone ({error}): {CHOOSE}"))
    }

    pub fn git(url: String, rev: Option<String>) -> Result<Self, String> {
        if url.split_once("://").is_none_or(|(scheme, rest)| scheme.is_empty() || rest.is_empty()) {
            return Err(format!(
                "{url:?} is no URL that cargo takes: start it with https://, ssh:// or file://"
            ));
        }
        Ok(Self::Git { url, rev })
    }

    pub fn folder(given: &Path) -> Result<Self, String> {
        let root =
            given.canonicalize().map_err(|error| format!("cannot read {}: {error}", given.display()))?;
        let folder = root.to_str().ok_or_else(|| format!("the path {} is not UTF-8", root.display()))?;
        let has = |package: &str| root.join(package).join("Cargo.toml").is_file();
        if ["harness", "leakcheck", "sdk"].into_iter().all(has) {
            return Ok(Self::Checkout(folder.into()));
        }
        let mut packages = ["tfacc"].into_iter().chain(PARTS).map(|name| format!("{name}-{VERSION}"));
        match packages.find(|package| !has(package)) {
            Some(missing) => Err(format!("{folder} is no checkout of tfacc, and has no unpacked {missing}")),
            None => Ok(Self::Packages(folder.into())),
        }
    }

    pub fn is_local(&self) -> bool {
        !matches!(self, Self::Git { url, .. } if !url.starts_with("file:"))
    }

    /// The end of the manifest, from within `[dependencies]` on.
    pub fn dependencies(&self) -> String {
        let advice = if self.is_local() {
            "# Other machines, such as CI's, need `git = \"URL\"` here and for tfacc, and no [patch].\n"
        } else {
            ""
        };
        let sdk = self.line("tfacc-sdk", "sdk");
        let harness = self.line("tfacc", "harness");
        let mut text = format!("{advice}{sdk}\n[dev-dependencies]\n{harness}");
        if let Self::Packages(_) = self {
            text += "\n# The packages ask a registry for each other. This gives them their neighbours.\n";
            text += "[patch.crates-io]\n";
            text.extend(PARTS.map(|name| self.line(name, "")));
            // Cargo warns of a patch that nothing uses.
            text += "# If you depend on leakcheck itself, you need this too:\n# ";
            text += &self.line("leakcheck-macros", "");
        }
        text.trim_end().into()
    }

    fn line(&self, name: &str, in_checkout: &str) -> String {
        let place = match self {
            Self::Git { url, rev: None } => format!("git = {}", quoted(url)),
            Self::Git { url, rev: Some(rev) } => format!("git = {}, rev = {}", quoted(url), quoted(rev)),
            Self::Checkout(root) => format!("path = {}", quoted(&format!("{root}/{in_checkout}"))),
            Self::Packages(root) => format!("path = {}", quoted(&format!("{root}/{name}-{VERSION}"))),
        };
        format!("{name} = {{ {place} }}\n")
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Git { url, rev: None } => f.write_str(url),
            Self::Git { url, rev: Some(rev) } => write!(f, "{url} at {rev}"),
            Self::Checkout(root) => write!(f, "the checkout {root}"),
            Self::Packages(root) => write!(f, "the packages in {root}"),
        }
    }
}

/// A TOML string. It is written as in JSON, except that DEL must be escaped too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}
