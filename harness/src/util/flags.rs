//! Writing the value of a flag back as the user would type it.

use clap::ValueEnum;

pub fn value_name(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no variant is hidden from clap").get_name().to_owned()
}
