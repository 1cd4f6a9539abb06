//! Values in the Go syntax of Terraform's errors, such as `cty.StringVal("a")`. Existing suites match on it.

use tfacc_value::{Data, Path, Refinements, Step, Type, Value, quote};

use crate::support::secrecy;

fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

pub(super) fn go_value(value: &Value) -> String {
    if let Some(secrecy) = secrecy(value.marks()) {
        return format!("({secrecy} value)");
    }
    let elements = || format!("[]cty.Value{{{}}}", joined(value.children().map(go_value)));
    let entries = || {
        let entries = value.entries().into_iter().flatten();
        let entries = entries.map(|(key, entry)| format!("{key:?}:{}", go_value(entry)));
        format!("map[string]cty.Value{{{}}}", joined(entries))
    };
    let is_empty = value.length() == Some(0);
    match value.data() {
        Data::Null(ty) => format!("cty.NullVal({})", go_type(ty)),
        Data::Unknown(Type::Dynamic, _) => "cty.DynamicVal".into(),
        Data::Unknown(ty, known) => format!("cty.UnknownVal({}){}", go_type(ty), refinements(known)),
        Data::Bool(true) => "cty.True".into(),
        Data::Bool(false) => "cty.False".into(),
        Data::Number(number) if number.to_i64().is_some() => format!("cty.NumberIntVal({number})"),
        Data::Number(number) => format!("cty.MustParseNumberVal(\"{number}\")"),
        Data::String(text) => format!("cty.StringVal({text:?})"),
        Data::List(element, _) if is_empty => format!("cty.ListValEmpty({})", go_type(element)),
        Data::Set(element, _) if is_empty => format!("cty.SetValEmpty({})", go_type(element)),
        Data::Map(element, _) if is_empty => format!("cty.MapValEmpty({})", go_type(element)),
        Data::Tuple(_) if is_empty => "cty.EmptyTupleVal".into(),
        Data::Object(_) if is_empty => "cty.EmptyObjectVal".into(),
        Data::List(..) => format!("cty.ListVal({})", elements()),
        Data::Set(..) => format!("cty.SetVal({})", elements()),
        Data::Tuple(_) => format!("cty.TupleVal({})", elements()),
        Data::Map(..) => format!("cty.MapVal({})", entries()),
        Data::Object(_) => format!("cty.ObjectVal({})", entries()),
    }
}

fn refinements(known: &Refinements) -> String {
    let not_null = if known.not_null { ".NotNull()" } else { "" };
    match known.prefix.as_str() {
        "" if known.not_null => ".RefineNotNull()".into(),
        "" => String::new(),
        prefix => format!(".Refine(){not_null}.StringPrefixFull({prefix:?}).NewValue()"),
    }
}

fn go_type(ty: &Type) -> String {
    match ty {
        Type::Dynamic => "cty.DynamicPseudoType".into(),
        Type::Bool => "cty.Bool".into(),
        Type::Number => "cty.Number".into(),
        Type::String => "cty.String".into(),
        Type::List(element) => format!("cty.List({})", go_type(element)),
        Type::Set(element) => format!("cty.Set({})", go_type(element)),
        Type::Map(element) => format!("cty.Map({})", go_type(element)),
        Type::Tuple(elements) if elements.is_empty() => "cty.EmptyTuple".into(),
        Type::Tuple(elements) => format!("cty.Tuple([]cty.Type{{{}}})", joined(elements.iter().map(go_type))),
        Type::Object(object) if object.attributes.is_empty() => "cty.EmptyObject".into(),
        Type::Object(object) => {
            let attributes = object.attributes.iter().map(|(name, ty)| format!("{name:?}:{}", go_type(ty)));
            format!("cty.Object(map[string]cty.Type{{{}}})", joined(attributes))
        }
    }
}

pub(crate) fn go_path(path: &Path) -> String {
    let steps = path.steps().iter().map(|step| match step {
        Step::Attribute(name) => format!("cty.GetAttrStep{{Name:{name:?}}}"),
        Step::Key(key) => format!("cty.IndexStep{{Key:cty.StringVal({key:?})}}"),
        Step::Index(index) => format!("cty.IndexStep{{Key:cty.NumberIntVal({index})}}"),
    });
    format!("cty.Path{{{}}}", joined(steps))
}

/// The index or key of an element, without brackets.
pub(super) fn bare_key(step: &Step) -> String {
    match step {
        Step::Attribute(key) | Step::Key(key) => quote(key).to_string(),
        Step::Index(index) => index.to_string(),
    }
}
