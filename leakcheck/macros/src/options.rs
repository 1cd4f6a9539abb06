//! What may stand between the attribute's brackets.

use proc_macro2::TokenStream;
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Expr, LitInt, LitStr};

#[derive(Default)]
pub(crate) struct Options {
    pub multi_thread: bool,
    pub own_process: bool,
    /// Calls on tokio's builder.
    pub runtime: TokenStream,
    /// Calls on the census.
    pub census: TokenStream,
    workers: Option<LitInt>,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|option| options.add(&option)).parse2(tokens)?;
        match &options.workers {
            Some(workers) if !options.multi_thread => {
                Err(syn::Error::new(workers.span(), "`worker_threads` needs `flavor = \"multi_thread\"`"))
            }
            _ => Ok(options),
        }
    }

    fn add(&mut self, option: &ParseNestedMeta<'_>) -> syn::Result<()> {
        match option.path.get_ident().map(ToString::to_string).unwrap_or_default().as_str() {
            "flavor" => {
                let flavor: LitStr = option.value()?.parse()?;
                self.multi_thread = match flavor.value().as_str() {
                    "multi_thread" => true,
                    "current_thread" => false,
                    _ => return Err(option.error("the flavors are \"current_thread\" and \"multi_thread\"")),
                };
            }
            "worker_threads" => {
                let workers: LitInt = option.value()?.parse()?;
                if workers.base10_parse::<usize>()? == 0 {
                    return Err(option.error("`worker_threads` must be at least 1"));
                }
                self.runtime.extend(quote!(.worker_threads(#workers)));
                self.workers = Some(workers);
            }
            "start_paused" => {
                let paused: Expr = option.value()?.parse()?;
                self.runtime.extend(quote!(.start_paused(#paused)));
            }
            "grace" => {
                let grace: Expr = option.value()?.parse()?;
                self.census.extend(quote!(.grace(#grace)));
            }
            "allow" => {
                let inside;
                syn::parenthesized!(inside in option.input);
                let arguments: TokenStream = inside.parse()?;
                self.census.extend(quote!(.allow(#arguments)));
            }
            "own_process" => self.own_process = true,
            _ => {
                let known = "flavor, worker_threads, start_paused, grace, allow and own_process";
                return Err(option.error(format!("unknown option; the options are {known}")));
            }
        }
        Ok(())
    }
}
