//! Writes the implementations of `Convert` and `Model`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Expr, ExprLit, Field, Fields, Lit, LitStr, Result, Type};

use crate::options::{ON_FIELD, ON_STRUCT, ON_VARIANT, Options};

pub fn model(input: TokenStream) -> Result<TokenStream> {
    let input: DeriveInput = syn::parse2(input)?;
    if !input.generics.params.is_empty() {
        return Err(Error::new_spanned(&input.generics, "a model has one schema, so it cannot be generic"));
    }
    match &input.data {
        Data::Struct(data) => match &data.fields {
            Fields::Unnamed(fields) if fields.unnamed.len() == 1 => newtype(&input, &fields.unnamed[0]),
            Fields::Unnamed(fields) => Err(Error::new_spanned(fields, "a model's fields need names")),
            fields => object(&input, fields),
        },
        Data::Enum(data) => choice(&input, data),
        Data::Union(data) => Err(Error::new_spanned(data.union_token, "a union cannot be a model")),
    }
}

fn convert(input: &DeriveInput, field: TokenStream, from: TokenStream, to: TokenStream) -> TokenStream {
    let name = &input.ident;
    quote! {
        #[automatically_derived]
        impl ::tfacc_sdk::Convert for #name {
            #field
            fn from_value(
                value: &::tfacc_sdk::value::Value,
            ) -> ::core::result::Result<Self, ::tfacc_sdk::value::Error> {
                #from
            }
            fn to_value(&self) -> ::tfacc_sdk::value::Value {
                #to
            }
        }
    }
}

/// The type's outermost name, such as `Option`. An alias hides it, and the SDK's check at start-up takes over.
fn wrapper(ty: &Type) -> String {
    let Type::Path(path) = ty else { return String::new() };
    path.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

fn check(field: &Field, options: &Options) -> Result<()> {
    let wrapper = wrapper(&field.ty);
    let is_option = wrapper == "Option";
    let is_computed = wrapper == "Computed";
    let has = |name| options.find(name).is_some();
    let rules = [
        ("default", is_option || is_computed, "a field with a default always has a value: use a plain type"),
        ("write_only", !is_option, "a write-only field is absent from state, so it must be an `Option`"),
        ("write_only", has("forces_replacement"), "a write-only field has no old value to compare with"),
        (
            "required",
            !has("write_only"),
            "a plain type is required already; `required` goes with `write_only`",
        ),
        ("optional", !is_computed, "`optional` goes with `Computed<T>`; for any other field use `Option<T>`"),
        ("keep", !is_computed, "only a `Computed<T>` has a value to keep"),
        ("block", is_computed || has("default"), "a block cannot be computed or have a default"),
        ("block", has("sensitive") || has("write_only"), "mark the fields within the block instead"),
        ("block", has("object"), "a field is either a `block` or an `object`"),
        (
            "flatten",
            options.count() > 1,
            "a flattened field takes no other option: mark the fields within it",
        ),
        ("flatten", is_option || is_computed, "a flattened field is always there: use a plain model"),
        ("skip", options.count() > 1, "a skipped field is no attribute, so it takes no other option"),
        (
            "env",
            is_computed,
            "a field that reads the environment is not computed: use a plain type or an `Option`",
        ),
        ("variadic", wrapper != "Vec", "a variadic parameter must be a `Vec`"),
    ];
    for (name, is_broken, why) in rules {
        if is_broken && let Some(option) = options.find(name) {
            return Err(Error::new(option.span(), why));
        }
    }
    Ok(())
}

/// The expression that builds a field's `Field`.
fn declaration(field: &Field, options: &Options) -> TokenStream {
    let ty = &field.ty;
    let calls = &options.calls;
    let default = options.default.as_ref().map(|default| match default {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
            quote!(.default(::std::string::String::from(#text)))
        }
        _ => quote_spanned!(default.span()=> .default::<#ty>(#default)),
    });
    quote_spanned!(ty.span()=> ::tfacc_sdk::Field::of::<#ty>() #calls #default)
}

fn object(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let mut names = Vec::<String>::new();
    let mut declared = Vec::new();
    let mut types = Vec::new();
    let mut reads = Vec::new();
    let mut writes = Vec::new();
    let mut flattened = Vec::new();
    for (field, ident) in fields.iter().filter_map(|field| Some((field, field.ident.as_ref()?))) {
        let options = Options::read(&field.attrs, ON_FIELD)?;
        check(field, &options)?;
        let ty = &field.ty;
        let span = field.ty.span();
        if options.find("skip").is_some() {
            reads.push(quote_spanned!(span=> #ident: ::core::default::Default::default()));
            continue;
        }
        if options.find("flatten").is_some() {
            declared.push(quote_spanned!(span=> .flatten(<#ty as ::tfacc_sdk::Model>::shape())));
            reads.push(quote!(#ident: <#ty as ::tfacc_sdk::Convert>::from_value(value)?));
            flattened.push(quote!(<#ty as ::tfacc_sdk::Convert>::to_value(&self.#ident)));
            continue;
        }
        let name =
            options.rename.clone().unwrap_or_else(|| LitStr::new(&ident.unraw().to_string(), ident.span()));
        let text = name.value();
        if text.is_empty() || !text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
            return Err(Error::new(name.span(), "an attribute's name may hold only a-z, 0-9 and _"));
        }
        if names.contains(&text) {
            return Err(Error::new(name.span(), format!("two fields are named `{text}`")));
        }
        names.push(text);
        let declaration = declaration(field, &options);
        declared.push(quote!(.field(#name, #declaration)));
        types.push(quote_spanned!(span=> <#ty as ::tfacc_sdk::Convert>::ty()));
        reads.push(quote!(#ident: ::tfacc_sdk::internal::attribute::<#ty>(value, #name)?));
        writes.push(quote_spanned!(span=> <#ty as ::tfacc_sdk::Convert>::to_value(&self.#ident)));
    }
    let name = &input.ident;
    let calls = Options::read(&input.attrs, ON_STRUCT)?.calls;
    let count = names.len();
    let mut ty = quote! {
        let attributes: [(&str, _); #count] = [#((#names, #types)),*];
        ::tfacc_sdk::value::Type::object(::std::vec::Vec::from(attributes))
    };
    let mut write = quote!(::tfacc_sdk::internal::object(&[#((#names, #writes)),*]));
    if !flattened.is_empty() {
        ty = quote!(::tfacc_sdk::internal::type_of(&<Self as ::tfacc_sdk::Model>::shape()));
        write = quote!(::tfacc_sdk::internal::flattened(#write, &[#(#flattened),*]));
    }
    let convert = convert(
        input,
        quote! {
            fn ty() -> ::tfacc_sdk::value::Type { #ty }
            fn field() -> ::tfacc_sdk::Field {
                ::tfacc_sdk::Field::nested(::tfacc_sdk::value::Nesting::Single, <Self as ::tfacc_sdk::Model>::shape())
            }
        },
        quote! {
            ::tfacc_sdk::internal::expect_object(value)?;
            ::core::result::Result::Ok(Self { #(#reads),* })
        },
        write,
    );
    Ok(quote! {
        #convert
        #[automatically_derived]
        impl ::tfacc_sdk::Model for #name {
            fn shape() -> ::tfacc_sdk::Shape {
                ::tfacc_sdk::Shape::new() #(#declared)* #calls
            }
        }
    })
}

fn newtype(input: &DeriveInput, field: &Field) -> Result<TokenStream> {
    Options::read(&input.attrs, &[])?;
    let options = Options::read(&field.attrs, ON_FIELD)?;
    check(field, &options)?;
    if let Some(option) = options.find("flatten").or(options.find("skip")) {
        return Err(Error::new(option.span(), "only a field with a name can be flattened or skipped"));
    }
    let ty = &field.ty;
    let declared = declaration(field, &options);
    Ok(convert(
        input,
        quote! {
            fn ty() -> ::tfacc_sdk::value::Type { <#ty as ::tfacc_sdk::Convert>::ty() }
            fn field() -> ::tfacc_sdk::Field { #declared }
        },
        quote!(<#ty as ::tfacc_sdk::Convert>::from_value(value).map(Self)),
        quote!(::tfacc_sdk::Convert::to_value(&self.0)),
    ))
}

fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut text = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let ends_acronym = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && at > 0 && (!letters[at - 1].is_uppercase() || ends_acronym) {
            text.push('_');
        }
        text.extend(letter.to_lowercase());
    }
    text
}

fn choice(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    Options::read(&input.attrs, &[])?;
    let mut names = Vec::new();
    for variant in &data.variants {
        if !variant.fields.is_empty() {
            return Err(Error::new_spanned(
                &variant.fields,
                "an enum is a choice of strings, so it can hold no data",
            ));
        }
        let rename = Options::read(&variant.attrs, ON_VARIANT)?.rename;
        let name = rename.map_or_else(|| snake_case(&variant.ident.unraw().to_string()), |name| name.value());
        if names.contains(&name) {
            return Err(Error::new_spanned(&variant.ident, format!("two variants are named `{name}`")));
        }
        names.push(name);
    }
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    Ok(convert(
        input,
        quote!(
            fn ty() -> ::tfacc_sdk::value::Type {
                ::tfacc_sdk::value::Type::String
            }
        ),
        quote! {
            match value.as_str() {
                #(::core::option::Option::Some(#names) => ::core::result::Result::Ok(Self::#variants),)*
                _ => ::core::result::Result::Err(::tfacc_sdk::internal::none_of(&[#(#names),*])),
            }
        },
        quote!(::tfacc_sdk::value::Value::from(match *self { #(Self::#variants => #names,)* })),
    ))
}
