//! Providers' JSON log lines, made readable.

use tfacc_value::Json;

/// Fields that say little to the reader of one case's log.
const ROUTINE: [&str; 4] = ["tf_req_id", "tf_provider_addr", "tf_proto_version", "tf_mux_provider"];

pub(crate) fn readable(log: &str) -> String {
    log.lines().map(|line| structured(line).unwrap_or_else(|| line.into()) + "\n").collect()
}

fn structured(line: &str) -> Option<String> {
    if !line.starts_with('{') {
        return None;
    }
    let entry: Json = line.parse().ok()?;
    let mut text = format!("[{}] {}", entry["@level"].as_str()?, entry["@message"].as_str()?);
    for (name, value) in entry.members() {
        if name.starts_with('@') || ROUTINE.contains(&name.as_str()) {
            continue;
        }
        match value.as_str() {
            Some(plain) => text += &format!(" {name}={plain}"),
            None => text += &format!(" {name}={value}"),
        }
    }
    Some(text)
}
