//! The `#[leakcheck::test]` attribute. Use it through `leakcheck`, which documents it.

mod expand;
mod options;

use proc_macro::TokenStream;

#[expect(missing_docs, reason = "rustdoc would append them to the docs of the re-export")]
#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    expand::test(options.into(), function.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
