//! The names of the opcodes, from the generated `opcodes.txt`.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use crate::vgpu::isa::chip::Chip;

const TABLE: &str = include_str!("opcodes.txt");

/// One chip's mnemonics, by the name of the encoding and the opcode.
pub struct Opcodes(HashMap<&'static str, Vec<Option<&'static str>>>);

impl Opcodes {
    /// The table is read once, since that takes longer than a small dispatch.
    pub fn of(chip: Chip) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<&str, Arc<Opcodes>>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(chip.instruction_set.name()).or_insert_with(|| Self::read(chip).into()).clone()
    }

    fn read(chip: Chip) -> Self {
        let mut encodings = HashMap::new();
        for section in TABLE.split("\n[").skip(1) {
            let Some((heading, rows)) = section.split_once("]\n") else { continue };
            let Some((encoding, sets)) = heading.split_once(' ') else { continue };
            if sets.split(' ').any(|set| set == chip.instruction_set.name()) {
                let names = encodings.entry(encoding).or_default();
                rows.lines().for_each(|row| add_row(names, row));
            }
        }
        Self(encodings)
    }

    pub fn name(&self, encoding: &str, opcode: u32) -> Option<&'static str> {
        *self.0.get(encoding)?.get(opcode as usize)?
    }
}

fn add_row(names: &mut Vec<Option<&'static str>>, row: &'static str) {
    let mut words = row.split(' ');
    let Some(first) = words.next().and_then(|word| word.parse::<usize>().ok()) else { return };
    for (opcode, name) in (first..).zip(words) {
        names.resize(names.len().max(opcode + 1), None);
        names[opcode] = Some(name);
    }
}
