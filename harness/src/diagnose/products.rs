//! The names under which the chips are sold.

use itertools::Itertools;

/// The best known products of each chip come first. A name that was used for several chips, such as
/// Radeon 840M, is left out.
#[rustfmt::skip]
const PRODUCTS: &[(&str, &[&str])] = &[
    ("gfx803",  &["RX 580", "RX 590", "RX 570", "RX 560", "RX 550", "RX 480", "RX 470", "RX 460", "R9 Fury",
                  "R9 Fury X", "R9 Nano", "WX 7100", "MI6", "MI8"]),
    ("gfx900",  &["RX Vega 64", "MI25", "RX Vega 56", "RX Vega", "Vega Frontier Edition", "WX 9100", "WX 8200",
                  "V340"]),
    ("gfx906",  &["MI50", "Radeon VII", "MI60"]),
    ("gfx908",  &["MI100"]),
    ("gfx90a",  &["MI210", "MI250X", "MI250", "MI200"]),
    ("gfx942",  &["MI300X", "MI325X", "MI300A", "MI308X", "MI300", "MI308", "MI325"]),
    ("gfx950",  &["MI350X", "MI355X", "MI350", "MI355"]),
    ("gfx1010", &["RX 5700 XT", "RX 5600 XT", "RX 5700", "RX 5700M", "RX 5600", "RX 5600M", "W5700"]),
    ("gfx1011", &["V520"]),
    ("gfx1012", &["RX 5500 XT", "RX 5500", "RX 5500M", "RX 5300", "RX 5300M", "W5500"]),
    ("gfx1013", &["BC-250"]),
    ("gfx1030", &["RX 6800 XT", "RX 6900 XT", "RX 6950 XT", "RX 6800", "W6800", "V620"]),
    ("gfx1031", &["RX 6700 XT", "RX 6750 XT", "RX 6750 GRE", "RX 6700", "RX 6700M", "RX 6800M", "RX 6850M XT"]),
    ("gfx1032", &["RX 6600", "RX 6650 XT", "RX 6600 XT", "RX 6600M", "RX 6600S", "RX 6650M", "RX 6650M XT",
                  "RX 6700S", "RX 6800S", "W6600", "W6600M"]),
    ("gfx1033", &["Steam Deck"]),
    ("gfx1034", &["RX 6500 XT", "RX 6400", "RX 6500M", "RX 6550M", "RX 6450M", "RX 6300M", "W6400"]),
    ("gfx1035", &["Radeon 680M", "Radeon 660M"]),
    ("gfx1036", &["Radeon 610M"]),
    ("gfx1100", &["RX 7900 XTX", "W7900", "RX 7900 XT", "RX 7900 GRE", "RX 7900", "RX 7900M", "W7800",
                  "W7900 Dual Slot"]),
    ("gfx1101", &["RX 7800 XT", "RX 7700 XT", "RX 7700", "RX 7800M", "W7700", "V710"]),
    ("gfx1102", &["RX 7600", "RX 7700S", "RX 7600 XT", "RX 7650 GRE", "RX 7600M", "RX 7600M XT", "RX 7600S",
                  "W7600", "W7500"]),
    ("gfx1103", &["Radeon 780M", "Radeon 760M", "Radeon 740M"]),
    ("gfx1150", &["Radeon 890M", "Radeon 880M", "Strix Point"]),
    ("gfx1151", &["Radeon 8060S", "Strix Halo", "Radeon 8050S", "Radeon 8040S", "Ryzen AI Max+ 395"]),
    ("gfx1152", &["Radeon 860M"]),
    ("gfx1200", &["RX 9060 XT", "RX 9060"]),
    ("gfx1201", &["RX 9070 XT", "R9700", "RX 9070", "RX 9070 GRE"]),
];

/// Words that people and drivers put around a model, or leave out.
const OPTIONAL_WORDS: &[&str] =
    &["amd", "radeon", "instinct", "pro", "ai", "tm", "graphics", "gpu", "series", "oam"];
/// In running text a model counts only after one of these, since `680M` may well be a size.
const BRANDS: [&str; 2] = ["radeon", "instinct"];
/// The most words from a brand to the end of its model, as in `Radeon(TM) RX 6850M XT`.
const MAX_WORDS: usize = 5;

/// The chip of a product, however its name is spelled: `RX 6700 XT`, `rx6700xt` or `6700 XT`.
pub fn chip_of(product: &str) -> Option<&'static str> {
    let wanted = model(&words(product));
    let is_wanted = |name: &&str| model(&words(name)) == wanted;
    PRODUCTS.iter().find(|(_, names)| names.iter().any(is_wanted)).map(|(chip, _)| *chip)
}

/// The chip of the first product that a line of a log names.
pub fn chip_named_in(line: &str) -> Option<&'static str> {
    let words = words(line);
    let mut brands = words.iter().positions(|word| BRANDS.contains(&word.as_str()));
    brands.find_map(|start| {
        let mut longest_first = (start + 1..=words.len().min(start + MAX_WORDS)).rev();
        longest_first.find_map(|end| chip_of(&words[start..end].join(" ")))
    })
}

/// The products that have this chip, the best known first.
pub fn of_chip(chip: &str) -> &'static [&'static str] {
    PRODUCTS.iter().find(|(own, _)| *own == chip).map_or(&[], |(_, names)| names)
}

pub fn all() -> impl Iterator<Item = &'static str> {
    PRODUCTS.iter().flat_map(|(_, names)| names.iter().copied())
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase).collect()
}

/// What is left of a name without its optional words, its spaces and its `RX`.
fn model(words: &[String]) -> String {
    let is_memory_size = |word: &str| word.strip_suffix("gb").is_some_and(|it| it.len() <= 3);
    let is_needed =
        |word: &&String| !OPTIONAL_WORDS.contains(&word.as_str()) && !is_memory_size(word);
    words.iter().filter(is_needed).join("").trim_start_matches("rx").to_owned()
}

#[cfg(test)]
mod tests {
    use rocmatrix::amdgpu::chips::Processor;

    use super::*;

    #[test]
    fn every_product_leads_back_to_its_chip() {
        for (chip, names) in PRODUCTS {
            assert!(Processor::named(chip).is_some(), "{chip}");
            for name in *names {
                assert_eq!(chip_of(name), Some(*chip), "{name}");
            }
        }
    }

    #[test]
    fn a_product_is_known_however_it_is_spelled() {
        for (name, chip) in [
            ("rx6700xt", Some("gfx1031")),
            (" AMD Radeon™ RX 6700-XT ", Some("gfx1031")),
            ("7900 xtx", Some("gfx1100")),
            ("RX 9060 XT 16GB", Some("gfx1200")),
            ("AMD Instinct MI300X OAM", Some("gfx942")),
            ("Radeon AI PRO R9700", Some("gfx1201")),
            ("RX 6700S", Some("gfx1032")),
            ("Radeon", None),
            ("RTX 4090", None),
        ] {
            assert_eq!(chip_of(name), chip, "{name}");
        }
    }

    #[test]
    fn in_a_log_a_model_follows_its_brand() {
        for (line, chip) in [
            ("Device 0: AMD Radeon(TM) 860M Graphics, VMM: no", Some("gfx1152")),
            ("Marketing Name: AMD Radeon RX 6850M XT", Some("gfx1031")),
            ("AMD Radeon Graphics, free memory: 680M", None),
        ] {
            assert_eq!(chip_named_in(line), chip, "{line}");
        }
    }
}
