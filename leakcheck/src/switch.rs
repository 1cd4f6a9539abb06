//! Environment variables that turn a part of the census off.

pub(crate) fn switched_off(variable: &str) -> bool {
    std::env::var(variable)
        .is_ok_and(|value| ["off", "0", "false"].contains(&value.to_ascii_lowercase().as_str()))
}
