//! The values of an axis as people write them, and the one spelling that a plan has for each.

use std::ops::{Bound, RangeInclusive};

use itertools::Itertools;
use rocmatrix::amdgpu::target::TargetId;

use super::suggest;
use crate::axis::version::{Range, Version};
use crate::axis::{ReleaseKind, ReleaseName};
use crate::release::{self, Definitions};
use crate::results::{Axis, DEFAULT_CODE_OBJECT, DEFAULT_LOADER, LEFT_OUT};

/// On `target` and `gpu`: the GPUs of this machine.
pub const NATIVE: &str = "native";

const LOADERS: [&str; 3] = [DEFAULT_LOADER, "hsa-legacy", "hip"];
const CODE_OBJECTS: RangeInclusive<u32> = 2..=6;
const PACKAGERS: [&str; 4] = ["conda", "debian", "ubuntu", "amd"];
/// A range may reach past the catalogue, but a major above this is a slip.
const HIGHEST_LLVM: u32 = 99;
/// From this major on, the first release is N.1.0.
const FIRST_LLVM_WITHOUT_POINT_0: u32 = 18;

/// The names that are neither numbers nor chips.
#[derive(Default)]
pub struct Vocabulary {
    pub rocm: Vec<String>,
    pub llvm: Vec<String>,
    pub kernels: Vec<String>,
}

/// What one item of an axis or a rule says.
#[derive(Debug, Clone)]
pub enum Pattern {
    Name(String),
    Range { range: Range, packager: Option<String> },
}

/// The message says what would be right.
type Checked<T> = Result<T, String>;

impl Vocabulary {
    /// The values that one item of an axis stands for.
    pub fn values(&self, axis: Axis, text: &str) -> Checked<Vec<String>> {
        let (range, packager) = match self.pattern(axis, text)? {
            Pattern::Name(name) => return Ok(vec![name]),
            Pattern::Range { range, packager } => (range, packager),
        };
        let candidates = candidates(axis, &range);
        let inside =
            |name: &&String| name.parse().is_ok_and(|number| is_within(&range, axis, &number));
        let values = candidates.iter().filter(inside).map(|name| with_packager(name, &packager));
        match values.filter(|name| is_offered(axis, name)).collect_vec() {
            values if values.is_empty() => Err(format!(
                "no known {axis} is in `{text}`; the known ones are {}, and others can be named \
                 one by one",
                candidates.join(", ")
            )),
            values => Ok(values),
        }
    }

    pub fn pattern(&self, axis: Axis, text: &str) -> Checked<Pattern> {
        let text = text.trim();
        let own = self.own_names(axis);
        if own.iter().any(|name| name == text) {
            return Ok(Pattern::Name(text.into()));
        }
        if text.is_empty() {
            return Err(format!(
                "a value of `{axis}` is empty; write one such as {}",
                example(axis)
            ));
        }
        if text.contains(',') && !is_bound(text) {
            return Err(format!(
                "`{text}` has a comma in it; a version has dots, and a list is written [\"a\", \"b\"]"
            ));
        }
        let lower = text.to_lowercase();
        match axis {
            Axis::Rocm | Axis::DeviceLibs => release(axis, &lower, own),
            Axis::Llvm | Axis::Lld if lower == LEFT_OUT => Ok(Pattern::Name(lower)),
            Axis::Llvm | Axis::Lld => release(axis, &lower, own),
            Axis::Target | Axis::Gpu if lower == NATIVE => Ok(Pattern::Name(lower)),
            Axis::Target | Axis::Gpu => match text.parse::<TargetId>() {
                Ok(target) => Ok(Pattern::Name(target.to_string())),
                Err(error) => Err(error.to_string()),
            },
            Axis::CodeObject => code_object(&lower),
            Axis::Loader => one_of(axis, &lower.replace('_', "-"), &LOADERS),
            Axis::Kernel => one_of(axis, text, own),
        }
    }

    fn own_names(&self, axis: Axis) -> &[String] {
        match axis {
            Axis::Rocm | Axis::DeviceLibs => &self.rocm,
            Axis::Llvm | Axis::Lld => &self.llvm,
            Axis::Kernel => &self.kernels,
            Axis::Target | Axis::Gpu | Axis::CodeObject | Axis::Loader => &[],
        }
    }
}

impl Pattern {
    /// A version also matches its patch releases from any packager, and a chip matches itself
    /// with any features.
    pub fn matches(&self, axis: Axis, value: &str) -> bool {
        let numbered = |packager: &Option<String>, test: &dyn Fn(&Version) -> bool| {
            let value = ReleaseName::parse(value);
            value.number.as_ref().is_some_and(test)
                && (packager.is_none() || *packager == value.packager)
        };
        match (self, axis) {
            (Self::Range { range, packager }, _) => {
                numbered(packager, &|it| is_within(range, axis, it))
            }
            (Self::Name(name), _) if name == value => true,
            (Self::Name(_), Axis::Kernel | Axis::Loader) => false,
            (Self::Name(name), Axis::Target | Axis::Gpu) => {
                name.split(':').all(|part| value.split(':').contains(&part))
            }
            (Self::Name(name), _) => {
                let ReleaseName { number, packager } = ReleaseName::parse(name);
                number.is_some_and(|number| numbered(&packager, &|it| number.covers(it)))
            }
        }
    }
}

pub fn example(axis: Axis) -> &'static str {
    match axis {
        Axis::Rocm | Axis::DeviceLibs => "\"6.3\"",
        Axis::Llvm | Axis::Lld => "\"19\"",
        Axis::Target | Axis::Gpu => "\"gfx90a\"",
        Axis::CodeObject => "\"5\"",
        Axis::Loader => "\"hsa\"",
        Axis::Kernel => "\"saxpy\"",
    }
}

pub fn is_bound(text: &str) -> bool {
    text.trim_start().starts_with(['<', '>', '='])
}

pub fn is_range(text: &str) -> bool {
    is_bound(text) || text.contains("..")
}

fn one_of<S: AsRef<str>>(axis: Axis, word: &str, choices: &[S]) -> Checked<Pattern> {
    let found = choices.iter().map(AsRef::as_ref).find(|name| name.eq_ignore_ascii_case(word));
    let found = found.map(|name| Pattern::Name(name.into()));
    found.ok_or_else(|| suggest::unknown(axis.name(), word, choices))
}

fn release(axis: Axis, text: &str, own: &[String]) -> Checked<Pattern> {
    if let Ok(name) = one_of(axis, text, own) {
        return Ok(name);
    }
    let (number, packager) = match text.split_once('@') {
        Some((number, packager)) => (number.trim(), Some(packager.trim().to_owned())),
        None => (text, None),
    };
    if let Some(packager) = packager.as_deref().filter(|it| !PACKAGERS.contains(it)) {
        return Err(suggest::unknown("packager", packager, &PACKAGERS));
    }
    let (table, prefixes) = match kind(axis) {
        ReleaseKind::Rocm => ("rocm", &["rocm"][..]),
        ReleaseKind::Llvm => ("llvm", &["llvmorg", "llvm", "clang", "lld"][..]),
    };
    let number = without_prefix(number, prefixes);
    if is_range(number) {
        let range = number.parse::<Range>().map_err(|error| error.to_string())?;
        return Ok(Pattern::Range { range, packager });
    }
    if let Ok(number) = number.trim_end_matches(".x").trim_end_matches(".*").parse::<Version>() {
        let name = with_packager(&number.to_string(), &packager);
        return Ok(Pattern::Name(name));
    }
    let mut message = format!(
        "`{}` is no version such as {}, no range such as \"15..19\", and no release that an \
         [{table}.NAME] table defines",
        text.escape_debug(),
        example(axis)
    );
    if !own.is_empty() {
        message += &format!("; {}", suggest::instead_of(text, own));
    }
    Err(message)
}

fn code_object(text: &str) -> Checked<Pattern> {
    let number = without_prefix(text, &["cov"]);
    if is_range(number) {
        let range = number.parse::<Range>().map_err(|error| error.to_string())?;
        return Ok(Pattern::Range { range, packager: None });
    }
    let numbers = CODE_OBJECTS.map(|version| version.to_string());
    let choices = numbers.chain([DEFAULT_CODE_OBJECT.into()]).collect_vec();
    one_of(Axis::CodeObject, number, &choices).map_err(|_| {
        format!("unknown code_object `{}`; choose from {}", text.escape_debug(), choices.join(", "))
    })
}

/// Turns `rocm 6.1`, `rocm-v6.1` and `v6.1` into `6.1`.
fn without_prefix<'a>(text: &'a str, prefixes: &[&str]) -> &'a str {
    let rest = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix));
    let rest = rest.map_or(text, |rest| rest.trim_start_matches([' ', '-', '_']));
    rest.strip_prefix('v').unwrap_or(rest)
}

fn with_packager(number: &str, packager: &Option<String>) -> String {
    packager.as_ref().map_or(number.into(), |packager| format!("{number}@{packager}"))
}

/// A range leaves out the releases that its packager never had.
fn is_offered(axis: Axis, name: &str) -> bool {
    !name.contains('@') || release::check_name(kind(axis), name, &Definitions::default()).is_ok()
}

fn kind(axis: Axis) -> ReleaseKind {
    if matches!(axis, Axis::Llvm | Axis::Lld) { ReleaseKind::Llvm } else { ReleaseKind::Rocm }
}

/// A name counts as its first release, since its pins may be any of them.
fn is_within(range: &Range, axis: Axis, name: &Version) -> bool {
    let starts_at_point_1 = kind(axis) == ReleaseKind::Llvm
        && matches!(name.parts(), [major] if *major >= FIRST_LLVM_WITHOUT_POINT_0);
    range.contains(name)
        || starts_at_point_1 && format!("{name}.1").parse().is_ok_and(|it| range.contains(&it))
}

/// What a range picks from. LLVM's majors have no gaps, so a closed range needs no catalogue.
fn candidates(axis: Axis, range: &Range) -> Vec<String> {
    match (axis, &range.lower, &range.upper) {
        (Axis::CodeObject, ..) => CODE_OBJECTS.map(|version| version.to_string()).collect(),
        (Axis::Llvm | Axis::Lld, Bound::Included(lower), Bound::Included(upper))
            if upper.major() <= HIGHEST_LLVM =>
        {
            (lower.major()..=upper.major()).map(|major| major.to_string()).collect()
        }
        _ => release::known(kind(axis)),
    }
}
