//! The macro that turns a declaration into a struct and both directions of its codec.

/// Declares structs that are coded by the rules of Kafka's protocol.
///
/// ```
/// use klamm_wire::{ApiKey, ErrorCode, Message, NodeId};
///
/// klamm_wire::messages! {
///     /// A request: its versions, its first flexible version, its key and its response.
///     pub struct PingRequest [0..=2, flexible 1.., key ApiKey(10_999) => PingResponse] {
///         sender: NodeId = NodeId::NONE,
///         timeout_ms: i32 [1..] = 30_000,
///         note: Option<String> [0.., null 2..],
///         hops: Vec<Hop>,
///         origin: Option<Hop> [2..],
///         urgent: bool [1.., tag 0],
///     }
///
///     /// A nested struct has no brackets. It follows the message that holds it.
///     #[derive(Eq)]
///     pub struct Hop {
///         host: String,
///         port: u16 [0..=1],
///     }
///
///     /// A response or a stored record has no key.
///     pub struct PingResponse [0..=2, flexible 1..] {
///         error_code: ErrorCode,
///     }
/// }
///
/// let request = PingRequest { timeout_ms: 5, urgent: true, ..Default::default() };
/// assert_eq!(PingRequest::decode(&mut request.to_bytes(2)?, 2)?, request);
/// assert_eq!(PingRequest::decode(&mut request.to_bytes(0)?, 0)?.timeout_ms, 30_000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Every struct gets public fields, `Clone`, `Debug`, `PartialEq`, `Default` and
/// [`Field`](crate::Field). Brackets after its name make it a [`Message`](crate::Message), and a
/// `key` makes it a [`Request`](crate::Request). With no `flexible`, no version is flexible.
///
/// | after a field's type | meaning |
/// | --- | --- |
/// | nothing | in every version |
/// | `[3..]`, `[0..=7]`, `[5]` | in these versions; in others it is not written, and is read as its default |
/// | `[0.., null 2..]` | an `Option` that can be null in some versions only; in others `None` is written as empty |
/// | `[1.., tag 0]` | a tagged field, which is left out when it has its default; readers skip tags that they do not know |
/// | `= value` | the default, where it is not `Default::default()` |
///
/// A field's type is any [`Field`](crate::Field): an integer, `f64`, `bool`, `String` (of at most
/// 32,767 bytes), `Bytes`, an id, a declared struct, or a `Vec`, `BTreeMap` or `Option` of these.
///
/// A tag that is used twice does not compile:
///
/// ```compile_fail,E0080
/// klamm_wire::messages! {
///     struct Twice { first: i32 [0.., tag 1], second: i32 [0.., tag 1] }
/// }
/// ```
#[macro_export]
macro_rules! messages {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $([$($message:tt)*])? {
            $(
                $(#[$field_attribute:meta])*
                $field:ident: $type:ty $([$($rule:tt)*])? $(= $default:expr)?
            ),* $(,)?
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq)]
        $visibility struct $name {
            $($(#[$field_attribute])* pub $field: $type,)*
        }

        impl ::core::default::Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::__message_part!(default $($default)?),)* }
            }
        }

        const _: () = {
            use ::core::result::Result::{self, Ok};
            use $crate::codec::support;

            assert!(
                support::tags_are_distinct(&[$($crate::__message_part!(tag [$($($rule)*)?])),*]),
                "two fields have the same tag",
            );

            impl $crate::Field for $name {
                fn read_from(
                    input: &mut $crate::Decoder<'_>,
                    format: $crate::Format,
                ) -> Result<Self, $crate::DecodeError> {
                    let mut value = <Self as ::core::default::Default>::default();
                    let _this = &mut value;
                    $($crate::__message_part! {
                        untagged [$($($rule)*)?] format, read or read_required
                        (&mut _this.$field, $crate::__message_part!(name $name $field), input, format)
                    })*
                    if format.flexible {
                        input.take_tagged_fields(&mut |_tag, _input| {
                            $($crate::__message_part! {
                                tagged [$($($rule)*)?] format, |tag| if _tag == tag {
                                    let name = $crate::__message_part!(name $name $field);
                                    support::read(&mut _this.$field, name, _input, format)?;
                                }
                            })*
                            Ok(())
                        })?;
                    }
                    Ok(value)
                }

                fn write_to(
                    &self,
                    out: &mut $crate::Encoder,
                    format: $crate::Format,
                ) -> Result<(), $crate::EncodeError> {
                    $($crate::__message_part! {
                        untagged [$($($rule)*)?] format, write or write_required
                        (&self.$field, $crate::__message_part!(name $name $field), out, format)
                    })*
                    if format.flexible {
                        let mut tagged = support::TaggedFields::default();
                        $($crate::__message_part! {
                            tagged [$($($rule)*)?] format, |tag| {
                                let default = $crate::__message_part!(default $($default)?);
                                let name = $crate::__message_part!(name $name $field);
                                tagged.add(tag, &self.$field, &default, name, format)?;
                            }
                        })*
                        tagged.write_to(out);
                    }
                    Ok(())
                }
            }
        };

        $($crate::__message_part!(message $name $($message)*);)?
    )*};
}

/// The parts of [`messages!`] that depend on what stands in a pair of brackets.
#[doc(hidden)]
#[macro_export]
macro_rules! __message_part {
    (default) => { ::core::default::Default::default() };
    (default $value:expr) => { $value };

    (name $name:ident $field:ident) => { concat!(stringify!($name), ".", stringify!($field)) };

    (tag [$versions:pat, tag $tag:literal]) => { ::core::option::Option::Some($tag) };
    (tag [$($untagged:tt)*]) => { ::core::option::Option::None };

    (untagged [] $format:ident, $plain:ident or $required:ident $arguments:tt) => {
        $crate::codec::support::$plain $arguments?;
    };
    (untagged [$versions:pat] $format:ident, $plain:ident or $required:ident $arguments:tt) => {
        if let $versions = $format.version {
            $crate::codec::support::$plain $arguments?;
        }
    };
    (
        untagged [$versions:pat, null $nullable:pat]
        $format:ident, $plain:ident or $required:ident $arguments:tt
    ) => {
        match ($format.version, $format.version) {
            ($versions, $nullable) => $crate::codec::support::$plain $arguments?,
            ($versions, _) => $crate::codec::support::$required $arguments?,
            _ => {}
        }
    };
    (untagged [$versions:pat, tag $tag:literal] $($unused:tt)*) => {};

    (tagged [$versions:pat, tag $tag:literal] $format:ident, |$binding:ident| $action:expr) => {
        if let $versions = $format.version {
            let $binding: u32 = $tag;
            $action
        }
    };
    (tagged [$($untagged:tt)*] $($unused:tt)*) => {};

    (
        message $name:ident $min:literal ..= $max:literal
        $(, flexible $flexible:literal ..)?
        $(, key $key:expr => $response:ty)?
    ) => {
        impl $crate::Message for $name {
            const VERSIONS: $crate::VersionRange = $crate::VersionRange { min: $min, max: $max };

            fn is_flexible(_version: i16) -> bool {
                $(if _version >= $flexible { return true; })?
                false
            }

            fn decode(
                buf: &mut $crate::codec::support::Bytes,
                version: i16,
            ) -> ::core::result::Result<Self, $crate::DecodeError> {
                $crate::codec::support::decode(buf, version)
            }

            fn encode(
                &self,
                out: &mut $crate::Encoder,
                version: i16,
            ) -> ::core::result::Result<(), $crate::EncodeError> {
                $crate::codec::support::encode(self, out, version)
            }
        }

        $(impl $crate::Request for $name {
            const KEY: $crate::ApiKey = $key;
            type Response = $response;
        })?
    };
}
