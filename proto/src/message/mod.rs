//! The requests and responses of a provider, the same for protocols 5 and 6.
//!
//! Fields have the names that they have on the wire. End a literal with `..Default::default()`, since the
//! protocol grows. A [`Value`](tfacc_value::Value) that is left out is null.

/// Defines each struct with its conversion to and from the protobuf message that has the same fields.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident as $($wire:ident)::+ { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: super::codec::Empty::empty(),)* }
            }
        }

        impl super::codec::Message for $name {
            type Wire = crate::wire::v6::$($wire)::+;

            fn write(&self, codec: &mut super::Codec<'_>) -> Self::Wire {
                Self::Wire { $($field: super::codec::Field::write(&self.$field, codec),)* }
            }

            fn read(wire: Self::Wire, codec: &mut super::Codec<'_>) -> Self {
                Self { $($field: super::codec::Field::read(wire.$field, codec),)* }
            }
        }
    )*};
}

mod action;
mod any;
mod codec;
mod list;
mod parts;
mod provider;
mod resource;
mod state_store;

pub use action::*;
pub(crate) use any::exchanges;
pub use any::{Request, Response};
pub(crate) use codec::{Answer, Codec, Message};
pub use list::*;
pub use parts::{ClientCapabilities, Deferred, FunctionError, StoredState};
pub use provider::*;
pub use resource::*;
pub use state_store::*;
