//! Turns an async function into a test that owns a watched runtime.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Error, ItemFn, ReturnType, Type};

use crate::options::Options;

pub(crate) fn test(options: TokenStream, function: TokenStream) -> syn::Result<TokenStream> {
    let Options { multi_thread, own_process, runtime, census, .. } = Options::parse(options)?;
    let ItemFn { attrs, vis, sig, block, .. } = syn::parse2(function)?;
    if sig.asyncness.is_none() {
        return Err(Error::new_spanned(sig.fn_token, "a leakcheck test must be an `async fn`"));
    }
    if !sig.inputs.is_empty() || !sig.generics.params.is_empty() {
        return Err(Error::new_spanned(&sig, "a leakcheck test takes no arguments"));
    }
    let name = &sig.ident;
    let output = &sig.output;
    let failed = if returns_result(output) { quote!(|output| output.is_err()) } else { quote!(|_| false) };
    // With the name's span, a failure points at the test and not at the attribute.
    let arguments = quote!(builder, |census| census #census, #failed, #name());
    let run = quote_spanned!(name.span()=> ::leakcheck::internal::run_test(#arguments));
    let run = quote!({
        async fn #name() #output #block
        let mut builder = ::leakcheck::internal::test_runtime(#multi_thread);
        let _ = (&mut builder) #runtime;
        #run
    });
    if !own_process {
        return Ok(quote!(#[::core::prelude::v1::test] #(#attrs)* #vis fn #name() #output #run));
    }
    if let Some(attribute) = attrs.iter().find(|attribute| attribute.path().is_ident("should_panic")) {
        return Err(Error::new_spanned(attribute, "`own_process` cannot be combined with `should_panic`"));
    }
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attrs)*
        #vis fn #name() -> ::std::process::ExitCode {
            if ::leakcheck::internal::passed_in_own_process(::core::module_path!(), ::core::stringify!(#name)) {
                return ::std::process::ExitCode::SUCCESS;
            }
            ::std::process::Termination::report(#run)
        }
    })
}

fn returns_result(output: &ReturnType) -> bool {
    let ReturnType::Type(_, returned) = output else { return false };
    matches!(&**returned, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "Result"))
}

#[cfg(test)]
mod tests {
    fn refusal(options: &str, function: &str) -> String {
        super::test(options.parse().unwrap(), function.parse().unwrap()).unwrap_err().to_string()
    }

    #[test]
    fn misuse_is_refused_with_its_cause() {
        assert!(refusal("", "fn a() {}").contains("async fn"));
        assert!(refusal("", "async fn a(b: u8) {}").contains("no arguments"));
        assert!(refusal("flavour = 1", "async fn a() {}").contains("the options are flavor,"));
        assert!(refusal("flavor = \"local\"", "async fn a() {}").contains("the flavors are"));
        assert!(refusal("worker_threads = 2", "async fn a() {}").contains("multi_thread"));
        assert!(
            refusal("flavor = \"multi_thread\", worker_threads = 0", "async fn a() {}")
                .contains("at least 1")
        );
        assert!(refusal("own_process", "#[should_panic] async fn a() {}").contains("should_panic"));
    }
}
