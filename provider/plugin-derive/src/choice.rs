//! `#[derive(Choice)]`.

use heck::ToSnakeCase;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, LitStr, Result, Variant};

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Enum(data) = &input.data else {
        return Err(Error::new_spanned(input, "Choice can only be derived for an enum"));
    };
    let name = &input.ident;
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let spellings = data.variants.iter().map(spelling).collect::<Result<Vec<_>>>()?;

    Ok(quote! {
        impl #name {
            /// The value as a configuration spells it.
            pub fn as_str(&self) -> &'static str {
                match self { #(Self::#variants => #spellings),* }
            }
        }

        impl ::std::fmt::Display for #name {
            fn fmt(&self, formatter: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                formatter.write_str(self.as_str())
            }
        }

        impl ::std::str::FromStr for #name {
            type Err = String;

            fn from_str(text: &str) -> ::std::result::Result<Self, String> {
                match text {
                    #(#spellings => Ok(Self::#variants),)*
                    _ => Err(::gpufleet_plugin::not_one_of(text, &[#(#spellings),*])),
                }
            }
        }

        impl ::gpufleet_plugin::AttributeValue for #name {
            fn shape() -> ::gpufleet_plugin::Shape {
                ::gpufleet_plugin::Shape::choice::<Self>(&[#(#spellings),*])
            }

            fn decode(data: &::gpufleet_plugin::Data) -> ::gpufleet_plugin::Result<Self> {
                data.parse()
            }

            fn encode(&self) -> ::gpufleet_plugin::Data {
                ::gpufleet_plugin::Data::String(self.as_str().to_owned())
            }
        }
    })
}

fn spelling(variant: &Variant) -> Result<String> {
    match variant.attrs.iter().find(|attribute| attribute.path().is_ident("choice")) {
        Some(attribute) => Ok(attribute.parse_args::<LitStr>()?.value()),
        None => Ok(variant.ident.to_string().to_snake_case()),
    }
}
