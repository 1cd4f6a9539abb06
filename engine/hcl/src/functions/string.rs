//! Functions over strings.

use tfacc_value::Type;

use super::spec::{Call, CallError, Function, Outcome, Parameter, check_size};

pub(super) fn functions() -> Vec<Function> {
    let (spaces, text) = (Parameter::new("spaces", Type::Number), Parameter::new("str", Type::String));
    vec![Function::new("indent", [spaces, text], Type::String, indent)]
}

fn indent(call: &mut Call) -> Outcome {
    let spaces = call.number(0).to_i64().and_then(|spaces| usize::try_from(spaces).ok());
    let spaces = spaces
        .ok_or_else(|| CallError::new("the number of spaces must be a whole number, and not negative"))?;
    let text = call.text(1);
    check_size(0, spaces.saturating_mul(text.split('\n').count()))?;
    Ok(text.replace('\n', &format!("\n{}", " ".repeat(spaces))).into())
}
