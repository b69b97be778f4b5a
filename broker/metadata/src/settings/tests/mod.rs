mod catalogue;
mod describe;
mod manual;
mod resolve;
mod validate;

use crate::Overrides;

fn overrides(pairs: &[(&str, &str)]) -> Overrides {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}
