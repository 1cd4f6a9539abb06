//! What a YAML scalar means to Terraform: the booleans of YAML 1.1, and the numbers of 1.2.

use std::sync::LazyLock;

use regex::Regex;
use tfacc_value::{Number, Type, Value};

use super::events::Style;
use crate::support::base64::from_base64;
use crate::support::moment::Moment;

pub(super) const STANDARD_TAG: &str = "tag:yaml.org,2002:";

pub(super) fn resolve(tag: Option<&str>, text: &str, style: Style) -> Result<Value, String> {
    let full_tag = tag.unwrap_or_default();
    let unfit = || format!("cannot parse {text:?} as {full_tag}");
    let tag = match tag.map(|tag| tag.strip_prefix(STANDARD_TAG)) {
        None => "",
        Some(Some("str")) => return Ok(text.into()),
        Some(Some("binary")) => {
            return from_base64(text).map(|_| text.into()).ok_or_else(|| unfit() + ": not valid base64");
        }
        Some(Some(tag @ ("bool" | "int" | "float" | "null" | "timestamp"))) => tag,
        Some(_) => return Err(format!("unsupported tag {full_tag:?}")),
    };
    // Where the text looks like something, Terraform goes by its looks and its quotes, not by its tag.
    if text.chars().next().is_none_or(|first| "+-.0123456789yYnNtTfFoO~".contains(first)) {
        if style == Style::Quoted {
            return Ok(text.into());
        }
        if tag.is_empty() && matches!(text, ".nan" | ".NaN" | ".NAN") {
            return Err("floating point NaN is not supported".into());
        }
        if let Some(value) = keyword(text) {
            return Ok(value);
        }
        if matches!(tag, "" | "timestamp")
            && let Some(value) = timestamp(text)
        {
            return Ok(value);
        }
        if looks_numeric(text) || (text.starts_with('.') && number(text).is_some()) {
            return number(text).ok_or_else(|| "the number is out of range".into());
        }
    }
    match tag {
        "" => Ok(text.into()),
        "null" => Ok(Value::null(Type::Dynamic)),
        "int" | "float" => number(&text.replace('_', "")).ok_or_else(unfit),
        _ => Err(unfit()),
    }
}

fn keyword(text: &str) -> Option<Value> {
    Some(match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        "" | "~" | "null" | "Null" | "NULL" => Value::null(Type::Dynamic),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Number::INFINITY.into(),
        "-.inf" | "-.Inf" | "-.INF" => Number::INFINITY.negated().into(),
        _ => return None,
    })
}

fn timestamp(text: &str) -> Option<Value> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let form = r"(?-u)^(\d{4})-(\d\d?)-(\d\d?)(?:(?:[Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(?:Z|([+-])(\d\d):(\d\d))?)?$";
        Regex::new(form).expect("the pattern is valid")
    });
    let groups = FORM.captures(text)?;
    // A time after a `T` has a zone, and one after a space has none.
    let zoned = text.ends_with('Z') || groups.get(8).is_some();
    if zoned != text.contains(['T', 't']) {
        return None;
    }
    Some(Moment::from_groups(&groups)?.text().into())
}

fn looks_numeric(text: &str) -> bool {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^(?:0o[0-7]+|0x[[:xdigit:]]+|[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?)$")
            .expect("the pattern is valid")
    });
    FORM.is_match(text)
}

fn number(text: &str) -> Option<Value> {
    let prefixed = || {
        let (prefix, digits) = text.strip_prefix(['-', '+']).unwrap_or(text).split_at_checked(2)?;
        let (_, radix) = [("0b", 2), ("0o", 8), ("0x", 16)]
            .into_iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(prefix))?;
        let magnitude = Number::from(u64::from_str_radix(digits, radix).ok()?);
        Some(if text.starts_with('-') { magnitude.negated() } else { magnitude })
    };
    text.parse::<Number>().ok().or_else(prefixed).map(Value::from)
}
