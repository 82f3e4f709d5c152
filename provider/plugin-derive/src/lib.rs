//! The derive macros of gpufleet-plugin, which documents them.

mod attributes;
mod choice;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Declares a Terraform object: one attribute for each field.
#[proc_macro_derive(Attributes, attributes(attribute))]
pub fn derive_attributes(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    attributes::expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares a string that is one of an enum's variants: its name in snake case, or `#[choice("Text")]`.
#[proc_macro_derive(Choice, attributes(choice))]
pub fn derive_choice(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    choice::expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}
