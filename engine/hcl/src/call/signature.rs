//! The parameters and result type of a function.

use tfacc_value::Type;

/// One parameter of a function.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) allow_null: bool,
    pub(crate) allow_unknown: bool,
    pub(crate) allow_untyped: bool,
    pub(crate) allow_marked: bool,
}

impl Parameter {
    /// A parameter whose argument is converted to `ty`, and must not be null.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            allow_null: false,
            allow_unknown: false,
            allow_untyped: false,
            allow_marked: false,
        }
    }

    /// Lets the argument be null.
    #[must_use]
    pub fn allow_null(self) -> Self {
        Self { allow_null: true, ..self }
    }

    /// Calls the function even if the argument is unknown. Its parts may be unknown in any case.
    #[must_use]
    pub fn allow_unknown(self) -> Self {
        Self { allow_unknown: true, ..self }
    }

    /// Accepts a null or unknown that has no type, which would otherwise make the result an untyped unknown.
    #[must_use]
    pub fn allow_untyped(self) -> Self {
        Self { allow_untyped: true, ..self }
    }

    /// Leaves the marks on the argument; the function must then put them on its result.
    pub(crate) fn allow_marked(self) -> Self {
        Self { allow_marked: true, ..self }
    }

    /// A string parameter.
    pub(crate) fn text(name: &str) -> Self {
        Self::new(name, Type::String)
    }

    /// A number parameter.
    pub(crate) fn number(name: &str) -> Self {
        Self::new(name, Type::Number)
    }

    /// A parameter whose type the function checks itself.
    pub(crate) fn dynamic(name: &str) -> Self {
        Self::new(name, Type::Dynamic)
    }

    /// A parameter that takes any value as it is.
    pub(crate) fn anything(name: &str) -> Self {
        Self::new(name, Type::Dynamic).allow_null().allow_unknown().allow_untyped().allow_marked()
    }
}

/// The parameters and the result type of a function.
#[derive(Clone, Debug)]
pub struct Signature {
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) variadic: Option<Parameter>,
    pub(crate) returns: Type,
}

impl Signature {
    /// A signature. `variadic` takes any number of arguments after those of `parameters`.
    pub fn new(
        parameters: impl IntoIterator<Item = Parameter>,
        variadic: Option<Parameter>,
        returns: Type,
    ) -> Self {
        Self { parameters: parameters.into_iter().collect(), variadic, returns }
    }

    pub(crate) fn parameter(&self, position: usize) -> Option<&Parameter> {
        self.parameters.get(position).or(self.variadic.as_ref())
    }
}
