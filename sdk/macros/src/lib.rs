//! The derive macro of `tfacc-sdk`. Use it through that crate, which documents it.

mod expand;
mod options;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;

/// Makes a struct a schema, a fieldless enum a choice of strings, or a newtype the same as what it wraps.
#[proc_macro_derive(Model, attributes(tf))]
pub fn derive_model(input: TokenStream) -> TokenStream {
    expand::model(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
