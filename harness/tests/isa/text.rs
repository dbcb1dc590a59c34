//! Checks the text that a finding gives of an instruction against llvm-objdump's.

use std::sync::LazyLock;

use regex::Regex;

pub fn disagreement(ours: &str, theirs: &str) -> Option<String> {
    // LLVM spells out what the offset of a swizzle means.
    let compared =
        if ours.starts_with("ds_swizzle") { ours.split(" offset").next()? } else { ours };
    (operands(compared) != operands(theirs)).then(|| format!("shown as {ours}"))
}

/// The registers and the parts of an address, in their order. LLVM spells constants in many ways.
fn operands(text: &str) -> Vec<&str> {
    static OPERAND: LazyLock<Regex> = LazyLock::new(|| {
        let register = r"(?:[sva]|ttmp)(?:\d+\b|\[\d+:\d+\])|(?:vcc|exec|m0)\w*";
        Regex::new(&format!(r"(?-u)\b(?:{register}|off\b|offen|idxen|offset[01]?:-?\d+\b)"))
            .unwrap()
    });
    OPERAND.find_iter(text).map(|operand| operand.as_str()).collect()
}
