//! The items of an axis or a rule as people write them, and which values each one stands for.

use std::ops::{Bound, RangeInclusive};

use itertools::Itertools;
use jiff::civil::Date;
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::vgpu::linux::Linux;

use super::custom_axes::{self, CustomAxes};
use crate::axis::version::{Range, Version};
use crate::axis::{
    Axis, AxisDefault, AxisValue, AxisValueKind, CODE_OBJECT_VERSIONS, LEFT_OUT, Nightly,
    OPTIMIZATION_LEVELS, ReleaseKind,
};
use crate::release::{self, Definitions};
use crate::util::suggest;

/// On `target` and `gpu`: the GPUs of this machine.
const NATIVE: &str = "native";

const PACKAGERS: [&str; 5] = ["conda", "debian", "ubuntu", "amd", "wheel"];
/// A range may reach past the catalogue, but a major above this is a typing mistake.
const HIGHEST_LLVM: u32 = 99;
/// Each night is a download of hundreds of megabytes.
const MAX_NIGHTS: usize = 366;
/// From this major on, the first release is N.1.0.
const FIRST_LLVM_WITHOUT_POINT_0: u32 = 18;

/// The names that a matrix file makes available: its own releases and axes, and the kernels.
#[derive(Default)]
pub struct DefinedNames {
    pub rocm: Vec<String>,
    pub llvm: Vec<String>,
    pub kernels: Vec<String>,
    pub custom: CustomAxes,
}

/// What one item of an axis, a flag or a rule says.
#[derive(Debug, Clone)]
pub enum Pattern {
    /// In the one spelling that a plan has for it.
    Value(AxisValue),
    Range {
        range: Range,
        packager: Option<String>,
    },
    /// AMD's nightlies of these dates.
    Nights(RangeInclusive<Date>),
}

/// The error tells the user what would be right.
type Checked<T> = Result<T, String>;

impl DefinedNames {
    /// The values that one item of an axis stands for.
    pub fn values(&self, axis: Axis, text: &str) -> Checked<Vec<AxisValue>> {
        let pattern = self.pattern(axis, text)?;
        let (range, packager) = match &pattern {
            Pattern::Value(value) => return Ok(vec![value.clone()]),
            Pattern::Nights(dates) => return nights(axis, text, dates),
            Pattern::Range { range, packager } => (range, packager.as_deref()),
        };
        let candidates =
            if axis.is_custom() { self.on(axis).to_vec() } else { candidates(axis, range) };
        let values = candidates
            .iter()
            .map(|number| AxisValue::parse(axis, with_packager(number, packager)))
            .filter(|value| pattern.matches(axis, value) && is_offered(axis, value))
            .collect_vec();
        if values.is_empty() {
            return Err(format!(
                "no known {axis} is in `{text}`; the known ones are {}, and others can be named \
                 one by one",
                candidates.join(", ")
            ));
        }
        Ok(values)
    }

    pub fn pattern(&self, axis: Axis, text: &str) -> Checked<Pattern> {
        let text = text.trim();
        let defined = self.on(axis);
        if defined.iter().any(|name| name == text) {
            return Ok(Pattern::named(axis, text));
        }
        if text.is_empty() {
            let example = axis.example();
            return Err(format!("a value of `{axis}` is empty; write one such as {example}"));
        }
        if text.contains(',') && !is_bound(text) {
            return Err(format!(
                "`{text}` has a comma in it; a version has dots, and a list is written [\"a\", \"b\"]"
            ));
        }
        let lower = text.to_lowercase();
        match axis.value_kind() {
            AxisValueKind::Text
                if is_range(text)
                    && let Ok(range) = range(text, None) =>
            {
                Ok(range)
            }
            AxisValueKind::Text => {
                custom_axes::check_value(text).map(|()| Pattern::named(axis, text))
            }
            _ if lower == LEFT_OUT && axis.can_be_left_out() => Ok(Pattern::named(axis, LEFT_OUT)),
            AxisValueKind::Release(kind) => release(axis, kind, &lower, defined),
            AxisValueKind::Target if lower == NATIVE => Ok(Pattern::named(axis, NATIVE)),
            AxisValueKind::Target => match text.parse::<TargetId>() {
                Ok(target) => Ok(Pattern::named(axis, &target.to_string())),
                Err(error) => Err(error.to_string()),
            },
            AxisValueKind::LinuxVersion => linux_version(axis, &lower),
            AxisValueKind::CodeObjectVersion => code_object_version(axis, &lower),
            AxisValueKind::OptimizationLevel => optimization_level(axis, &lower),
            AxisValueKind::OneOf(words) => one_of(axis, &lower.replace('_', "-"), words),
            AxisValueKind::Kernel => one_of(axis, text, defined),
        }
    }

    fn on(&self, axis: Axis) -> &[String] {
        match axis.value_kind() {
            AxisValueKind::Release(ReleaseKind::Rocm) => &self.rocm,
            AxisValueKind::Release(ReleaseKind::Llvm) => &self.llvm,
            AxisValueKind::Kernel => &self.kernels,
            AxisValueKind::Text => self.custom.values(axis),
            _ => &[],
        }
    }
}

impl Pattern {
    pub fn named(axis: Axis, name: &str) -> Self {
        Self::Value(AxisValue::parse(axis, name))
    }

    /// Rules, and flags that pick among stored results, all match through this.
    pub fn matches(&self, axis: Axis, value: &AxisValue) -> bool {
        let (range, packager) = match self {
            Self::Value(wanted) => return wanted.covers(value),
            Self::Nights(dates) => {
                return Nightly::parse(value.name()).is_some_and(|it| dates.contains(&it.date));
            }
            Self::Range { range, packager } => (range, packager.as_deref()),
        };
        if matches!(axis.value_kind(), AxisValueKind::OptimizationLevel | AxisValueKind::Text) {
            return leading_version(value.name()).is_some_and(|version| range.contains(&version));
        }
        if let Some(version) = value.code_object_version() {
            return range.contains(&Version::from([version.into()]));
        }
        if let Some(release) = Nightly::parse(value.name()).and_then(|nightly| nightly.release) {
            return packager.is_none() && range.contains(&release);
        }
        value.release().is_some_and(|release| {
            release.is_from(packager) && contains_release(range, axis, &release.number)
        })
    }
}

/// Whether the value still has to be replaced with the GPUs of this machine.
pub fn is_native(axis: Axis, value: &AxisValue) -> bool {
    axis.value_kind() == AxisValueKind::Target && value.name() == NATIVE
}

pub fn is_bound(text: &str) -> bool {
    text.trim_start().starts_with(['<', '>', '='])
}

pub fn is_range(text: &str) -> bool {
    is_bound(text) || text.contains("..")
}

fn one_of<S: AsRef<str>>(axis: Axis, word: &str, choices: &[S]) -> Checked<Pattern> {
    match choices.iter().map(AsRef::as_ref).find(|name| name.eq_ignore_ascii_case(word)) {
        Some(name) => Ok(Pattern::named(axis, name)),
        None => Err(suggest::unknown(axis.name(), word, choices)),
    }
}

fn release(axis: Axis, kind: ReleaseKind, text: &str, defined: &[String]) -> Checked<Pattern> {
    if let Ok(name) = one_of(axis, text, defined) {
        return Ok(name);
    }
    if kind == ReleaseKind::Rocm
        && let Some(pattern) = nightly(axis, text)?
    {
        return Ok(pattern);
    }
    let (number, packager) = match text.split_once('@') {
        Some((number, packager)) => (number.trim(), Some(packager.trim())),
        None => (text, None),
    };
    if let Some(packager) = packager
        && !PACKAGERS.contains(&packager)
    {
        return Err(suggest::unknown("packager", packager, &PACKAGERS));
    }
    let number = match kind {
        ReleaseKind::Rocm => without_prefix(number, &["rocm"]),
        ReleaseKind::Llvm => without_prefix(number, &["llvmorg", "llvm", "clang", "lld"]),
    };
    if is_range(number) {
        return range(number, packager);
    }
    if let Ok(number) = number.trim_end_matches(".x").trim_end_matches(".*").parse::<Version>() {
        return Ok(Pattern::named(axis, &with_packager(&number.to_string(), packager)));
    }
    let mut message = format!(
        "`{}` is no version such as {}, no range such as \"15..19\", and no release that an \
         [{}.NAME] table defines",
        text.escape_debug(),
        axis.example(),
        kind.key()
    );
    if !defined.is_empty() {
        message += &format!("; {}", suggest::instead_of(text, defined));
    }
    Err(message)
}

fn linux_version(axis: Axis, text: &str) -> Checked<Pattern> {
    let number = without_prefix(text, &["linux"]);
    if is_range(number) {
        return range(number, None);
    }
    match (Linux::parse(number), number.parse::<Version>()) {
        (Some(_), Ok(number)) => Ok(Pattern::named(axis, &number.to_string())),
        _ => Err(format!(
            "`{}` is no Linux version such as \"6.8\" or {}, and no range such as \">=6.12\"",
            text.escape_debug(),
            axis.example()
        )),
    }
}

/// One nightly or a range of them. `None` if the text is not about nightlies.
fn nightly(axis: Axis, text: &str) -> Checked<Option<Pattern>> {
    let (start, end) =
        text.split_once("..").map_or((text, None), |(a, b)| (a.trim(), Some(b.trim())));
    let mistake = || {
        format!(
            "`{}` is no nightly such as \"nightly-2026-10-25\", and no range of them such as \
             \"nightly-2026-10-01..2026-10-25\"",
            text.escape_debug()
        )
    };
    let Some(first) = Nightly::parse(start) else {
        return if Nightly::is_meant(start) { Err(mistake()) } else { Ok(None) };
    };
    release::check_name(ReleaseKind::Rocm, start, &Definitions::default())?;
    let last = match end {
        None => return Ok(Some(Pattern::named(axis, &first.to_string()))),
        Some("") => Date::MAX,
        Some(end) => Nightly::parse_end(end).ok_or_else(mistake)?,
    };
    if last < first.date {
        return Err(format!("the range `{text}` is empty: the earlier night comes first"));
    }
    Ok(Some(Pattern::Nights(first.date..=last)))
}

fn nights(axis: Axis, text: &str, dates: &RangeInclusive<Date>) -> Checked<Vec<AxisValue>> {
    let nights = Nightly::each_night(*dates.start(), *dates.end()).take(MAX_NIGHTS + 1);
    let values = nights.map(|night| AxisValue::parse(axis, night.to_string())).collect_vec();
    if values.len() > MAX_NIGHTS {
        return Err(format!("`{text}` has more than {MAX_NIGHTS} nights; give it an earlier end"));
    }
    Ok(values)
}

fn code_object_version(axis: Axis, text: &str) -> Checked<Pattern> {
    let number = without_prefix(text, &["cov"]);
    if is_range(number) {
        return range(number, None);
    }
    let mut choices = known_values(axis);
    if let AxisDefault::Fixed(default) = axis.default() {
        choices.push(default.into());
    }
    one_of(axis, number, &choices).map_err(|_| {
        format!("unknown {axis} `{}`; choose from {}", text.escape_debug(), choices.join(", "))
    })
}

fn optimization_level(axis: Axis, text: &str) -> Checked<Pattern> {
    match text.trim_start_matches('-').trim_start_matches('o') {
        "default" => Ok(Pattern::named(axis, LEFT_OUT)),
        level if is_range(level) => range(level, None),
        level if OPTIMIZATION_LEVELS.contains(&level) => Ok(Pattern::named(axis, level)),
        _ => Err(format!(
            "unknown optimization level `{}`; choose from {}, or none for the kernel's own",
            text.escape_debug(),
            OPTIMIZATION_LEVELS.join(", ")
        )),
    }
}

/// The 3.5.0 of `3.5.0rc1` or `v3.5.0`.
fn leading_version(name: &str) -> Option<Version> {
    let name = name.strip_prefix('v').unwrap_or(name);
    let number = name.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    number.trim_end_matches('.').parse().ok()
}

fn range(text: &str, packager: Option<&str>) -> Checked<Pattern> {
    let range = text.parse::<Range>().map_err(|error| error.to_string())?;
    Ok(Pattern::Range { range, packager: packager.map(String::from) })
}

/// Turns `rocm 6.1`, `rocm-v6.1` and `v6.1` into `6.1`.
fn without_prefix<'a>(text: &'a str, prefixes: &[&str]) -> &'a str {
    let rest = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix));
    let rest = rest.map_or(text, |rest| rest.trim_start_matches([' ', '-', '_']));
    rest.strip_prefix('v').unwrap_or(rest)
}

fn with_packager(number: &str, packager: Option<&str>) -> String {
    packager.map_or(number.into(), |packager| format!("{number}@{packager}"))
}

/// A range leaves out the releases that its packager never had.
fn is_offered(axis: Axis, value: &AxisValue) -> bool {
    let names_packager = value.release().is_some_and(|release| release.packager.is_some());
    match axis.release_kind() {
        Some(kind) if names_packager => {
            release::check_name(kind, value.name(), &Definitions::default()).is_ok()
        }
        _ => true,
    }
}

/// A name such as `19` may be pinned to any 19.x, so it counts as the first of them.
fn contains_release(range: &Range, axis: Axis, number: &Version) -> bool {
    let starts_at_point_1 = axis.release_kind() == Some(ReleaseKind::Llvm)
        && matches!(number.parts(), [major] if *major >= FIRST_LLVM_WITHOUT_POINT_0);
    range.contains(number)
        || (starts_at_point_1 && range.contains(&Version::from([number.major(), 1])))
}

/// What a range picks from. LLVM's majors have no gaps, so a closed range needs no catalogue.
fn candidates(axis: Axis, range: &Range) -> Vec<String> {
    match (axis.release_kind(), &range.lower, &range.upper) {
        (Some(ReleaseKind::Llvm), Bound::Included(lower), Bound::Included(upper))
            if upper.major() <= HIGHEST_LLVM =>
        {
            (lower.major()..=upper.major()).map(|major| major.to_string()).collect()
        }
        _ => known_values(axis),
    }
}

/// The values of an ordered axis that need no definition in the matrix, oldest first.
pub fn known_values(axis: Axis) -> Vec<String> {
    match axis.value_kind() {
        AxisValueKind::Release(kind) => release::known(kind),
        AxisValueKind::LinuxVersion => Linux::milestones().iter().map(Linux::to_string).collect(),
        AxisValueKind::CodeObjectVersion => CODE_OBJECT_VERSIONS.map(|it| it.to_string()).collect(),
        AxisValueKind::OptimizationLevel => OPTIMIZATION_LEVELS.map(String::from).into(),
        AxisValueKind::Target
        | AxisValueKind::OneOf(_)
        | AxisValueKind::Kernel
        | AxisValueKind::Text => Vec::new(),
    }
}
