//! Enums that people choose by name.

/// Gives an enum `Display` and a `FromStr` that takes any case, from the name of each variant.
#[macro_export]
macro_rules! named_choices {
    ($enum:ty: $($variant:ident = $name:literal),+) => {
        impl std::fmt::Display for $enum {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $name),+ })
            }
        }

        impl std::str::FromStr for $enum {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                $crate::input::choice(text, &[$(Self::$variant),+])
            }
        }
    };
}
