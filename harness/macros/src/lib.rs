//! The `#[tfacc::live]` attribute. Use it through `tfacc`.

use proc_macro::TokenStream;

#[allow(missing_docs, reason = "documented where tfacc exports it")]
#[proc_macro_attribute]
pub fn live(arguments: TokenStream, function: TokenStream) -> TokenStream {
    let enabled = std::env::var_os("TF_ACC").is_some_and(|value| !value.is_empty());
    let attributes = match (arguments.is_empty(), enabled) {
        (false, _) => r##"::core::compile_error!("#[tfacc::live] takes no arguments");"##,
        (true, true) => "#[test]",
        (true, false) => r#"#[test] #[ignore = "touches real infrastructure; set TF_ACC=1 to run it"]"#,
    };
    // Naming the variable in the output makes cargo build the test again when it changes.
    let prefix =
        format!(r#"const _: ::core::option::Option<&str> = ::core::option_env!("TF_ACC"); {attributes}"#);
    prefix.parse::<TokenStream>().into_iter().chain([function]).collect()
}
