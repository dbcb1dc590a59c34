//! A formula over the index `i`, for buffers too large to write out.
//!
//! exmex parses and evaluates it. The operators are ours, with Python's meaning and precedence,
//! because exmex's own would read `2 * i % 3` as `2 * (i % 3)`.

use std::cmp::Ordering;
use std::str::FromStr;

use exmex::{BinOp, Express, FlatEx, MakeOperators, MatchLiteral, Operator};
use serde::{Serialize, Serializer};

use super::number::Number::{self, Missing, Real, Undefined, Whole};

const INDEX: &str = "i";
const BINARY_FUNCTIONS: [&str; 3] = ["pow", "min", "max"];
/// The parser recurses on brackets, so a longer formula could overflow the stack.
const MAX_FORMULA_BYTES: usize = 1000;

#[derive(Debug, Clone)]
pub struct Formula(Box<FlatEx<Number, Operators, Literals>>);

impl Formula {
    pub fn at(&self, index: usize) -> Number {
        self.0.eval_relaxed(&[Whole(index as i128)]).unwrap_or(Undefined)
    }

    fn text(&self) -> &str {
        self.0.unparse()
    }
}

impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Serialize for Formula {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.text())
    }
}

impl FromStr for Formula {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_FORMULA_BYTES {
            return Err(format!("it is longer than {MAX_FORMULA_BYTES} bytes"));
        }
        if text.contains('^') || text.contains("**") {
            return Err("write pow(a, b) for a power, and `a xor b` for an exclusive or".into());
        }
        if has_chained_comparison(text) {
            return Err("comparisons do not chain; write `(a < b) & (b < c)`".into());
        }
        let text = calls_as_operators(text)?;
        let expression = FlatEx::parse(&text).map_err(|error| error.msg().to_owned())?;
        match expression.var_names().iter().find(|name| *name != INDEX) {
            Some(name) => Err(format!("`{name}` is unknown, and the only variable is `{INDEX}`")),
            None => Ok(Self(Box::new(expression))),
        }
    }
}

/// Python would read `0 < i < 3` as two comparisons of `i`, and exmex as `(0 < i) < 3`.
fn has_chained_comparison(text: &str) -> bool {
    // Shifts are dropped, each comparison becomes one character, and `if` and `else` act as commas.
    let text = text.replace("<<", "").replace(">>", "").replace("<=", "<").replace(">=", "<");
    let text = text.replace("==", "<").replace("if", ",").replace("else", ",");
    let mut has_compared = false;
    let mut outer_levels = Vec::new();
    for character in text.chars() {
        match character {
            '<' | '>' | '!' if has_compared => return true,
            '<' | '>' | '!' => has_compared = true,
            '(' => outer_levels.push(std::mem::take(&mut has_compared)),
            ')' => has_compared = outer_levels.pop().unwrap_or_default(),
            ',' => has_compared = false,
            _ => {}
        }
    }
    false
}

/// Turns `min(a, b)` into `((a) min (b))`. exmex does this too, but gets nested calls wrong.
fn calls_as_operators(text: &str) -> Result<String, String> {
    enum Bracket {
        Plain,
        FirstArgument(&'static str),
        SecondArgument,
    }
    let mut open = Vec::new();
    let mut out = String::new();
    for character in text.chars() {
        match character {
            '(' => match BINARY_FUNCTIONS.into_iter().find(|name| out.trim_end().ends_with(name)) {
                Some(name) => {
                    out.truncate(out.trim_end().len() - name.len());
                    out += "((";
                    open.push(Bracket::FirstArgument(name));
                }
                None => {
                    out.push('(');
                    open.push(Bracket::Plain);
                }
            },
            ',' | ')' => match (character, open.pop()) {
                (',', Some(Bracket::FirstArgument(name))) => {
                    out += &format!(") {name} (");
                    open.push(Bracket::SecondArgument);
                }
                (')', Some(Bracket::SecondArgument)) => out += "))",
                (')', Some(Bracket::Plain) | None) => out.push(')'),
                _ => return Err("pow, min and max take two arguments, and the others one".into()),
            },
            _ if character.is_whitespace() => out.push(' '),
            _ => out.push(character),
        }
    }
    Ok(out)
}

exmex::literal_matcher_from_pattern!(
    Literals,
    r"^(0x[0-9a-fA-F]+|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)"
);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Operators;

/// From the loosest to the tightest.
#[derive(Clone, Copy)]
enum Precedence {
    Else,
    If,
    Comparison,
    Or,
    Xor,
    And,
    Shift,
    Sum,
    Product,
    Function,
}

impl MakeOperators<Number> for Operators {
    fn make<'a>() -> Vec<Operator<'a, Number>> {
        use Precedence::*;
        // No operator is declared commutative, so that exmex never reorders.
        let op = |precedence: Precedence, apply| BinOp {
            apply,
            prio: precedence as i64,
            is_commutative: false,
        };
        let binary = |name, precedence, apply: fn(Number, Number) -> Number| {
            Operator::make_bin(name, op(precedence, apply))
        };
        vec![
            binary("else", Else, |a, b| if a == Missing { b } else { a }),
            binary("if", If, |a, condition| match condition.real() {
                Some(0.0) => Missing,
                Some(_) => a,
                None => Undefined,
            }),
            binary("==", Comparison, |a, b| compare(a, b, Ordering::is_eq)),
            binary("!=", Comparison, |a, b| compare(a, b, Ordering::is_ne)),
            binary("<", Comparison, |a, b| compare(a, b, Ordering::is_lt)),
            binary("<=", Comparison, |a, b| compare(a, b, Ordering::is_le)),
            binary(">", Comparison, |a, b| compare(a, b, Ordering::is_gt)),
            binary(">=", Comparison, |a, b| compare(a, b, Ordering::is_ge)),
            binary("|", Or, |a, b| bitwise(a, b, |a, b| Some(a | b))),
            binary("xor", Xor, |a, b| bitwise(a, b, |a, b| Some(a ^ b))),
            binary("&", And, |a, b| bitwise(a, b, |a, b| Some(a & b))),
            binary("<<", Shift, |a, b| bitwise(a, b, |a, b| a.checked_mul(power(2, b)?))),
            binary(">>", Shift, |a, b| bitwise(a, b, |a, b| a.checked_shr(b.try_into().ok()?))),
            Operator::make_bin_unary("+", op(Sum, add), |a| a),
            Operator::make_bin_unary("-", op(Sum, subtract), |a| multiply(a, Whole(-1))),
            binary("*", Product, multiply),
            binary("/", Product, |a, b| real(a, b, |a, b| a / b)),
            binary("//", Product, |a, b| whole_or_real(a, b, floor_divide, |a, b| (a / b).floor())),
            binary("%", Product, |a, b| {
                whole_or_real(a, b, modulo, |a, b| a - b * (a / b).floor())
            }),
            binary("pow", Function, |a, b| match b {
                Whole(0..) => whole_or_real(a, b, power, f64::powf),
                _ => real(a, b, f64::powf),
            }),
            binary("min", Function, |a, b| whole_or_real(a, b, |a, b| Some(a.min(b)), f64::min)),
            binary("max", Function, |a, b| whole_or_real(a, b, |a, b| Some(a.max(b)), f64::max)),
            Operator::make_unary("abs", |a| {
                whole_or_real(a, a, |a, _| a.checked_abs(), |a, _| a.abs())
            }),
            Operator::make_unary("floor", |a| rounded(a, f64::floor)),
            Operator::make_unary("ceil", |a| rounded(a, f64::ceil)),
            Operator::make_unary("round", |a| rounded(a, f64::round_ties_even)),
            Operator::make_unary("sqrt", |a| function(a, f64::sqrt)),
            Operator::make_unary("exp", |a| function(a, f64::exp)),
            Operator::make_unary("log", |a| function(a, f64::ln)),
            Operator::make_unary("log2", |a| function(a, f64::log2)),
            Operator::make_unary("sin", |a| function(a, f64::sin)),
            Operator::make_unary("cos", |a| function(a, f64::cos)),
            Operator::make_unary("tan", |a| function(a, f64::tan)),
            Operator::make_unary("tanh", |a| function(a, f64::tanh)),
            Operator::make_constant("pi", Real(std::f64::consts::PI)),
        ]
    }
}

type WholeOperation = fn(i128, i128) -> Option<i128>;
type RealOperation = fn(f64, f64) -> f64;

fn add(a: Number, b: Number) -> Number {
    whole_or_real(a, b, i128::checked_add, |a, b| a + b)
}

fn subtract(a: Number, b: Number) -> Number {
    whole_or_real(a, b, i128::checked_sub, |a, b| a - b)
}

fn multiply(a: Number, b: Number) -> Number {
    whole_or_real(a, b, i128::checked_mul, |a, b| a * b)
}

/// Two whole numbers give an exact whole number. Anything else is computed in floating point.
fn whole_or_real(
    a: Number,
    b: Number,
    on_wholes: WholeOperation,
    on_reals: RealOperation,
) -> Number {
    match (a, b) {
        (Whole(a), Whole(b)) => on_wholes(a, b).map_or(Undefined, Whole),
        _ => real(a, b, on_reals),
    }
}

fn real(a: Number, b: Number, apply: RealOperation) -> Number {
    a.real().zip(b.real()).map_or(Undefined, |(a, b)| Real(apply(a, b)))
}

fn bitwise(a: Number, b: Number, apply: WholeOperation) -> Number {
    a.whole().zip(b.whole()).and_then(|(a, b)| apply(a, b)).map_or(Undefined, Whole)
}

fn function(a: Number, apply: fn(f64) -> f64) -> Number {
    a.real().map_or(Undefined, |a| Real(apply(a)))
}

fn rounded(a: Number, round: fn(f64) -> f64) -> Number {
    a.whole().or_else(|| function(a, round).whole()).map_or(Undefined, Whole)
}

fn compare(a: Number, b: Number, holds: fn(Ordering) -> bool) -> Number {
    let order = match (a, b) {
        (Whole(a), Whole(b)) => Some(a.cmp(&b)),
        _ => a.real().zip(b.real()).and_then(|(a, b)| a.partial_cmp(&b)),
    };
    order.map_or(Undefined, |order| Whole(holds(order).into()))
}

fn power(base: i128, exponent: i128) -> Option<i128> {
    base.checked_pow(exponent.try_into().ok()?)
}

/// The remainder has the sign of the divisor.
fn modulo(a: i128, b: i128) -> Option<i128> {
    let remainder = a.checked_rem_euclid(b)?;
    Some(if b < 0 && remainder != 0 { remainder + b } else { remainder })
}

fn floor_divide(a: i128, b: i128) -> Option<i128> {
    a.checked_sub(modulo(a, b)?)?.checked_div(b)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_seven(text: &str) -> Number {
        text.parse::<Formula>().unwrap_or_else(|error| panic!("{text}: {error}")).at(7)
    }

    #[test]
    fn operators_mean_what_they_do_in_python() {
        for (text, expected) in [
            ("2 * i % 3", Whole(2)),
            ("i - 2 - 3 + 1", Whole(3)),
            ("i / 2", Real(3.5)),
            ("i / 2 * 4", Real(14.0)),
            ("-i // 2", Whole(-4)),
            ("-i % 3", Whole(2)),
            ("i % -3", Whole(-2)),
            ("1 << i + 1 | 1", Whole(257)),
            ("i xor 5 & 3", Whole(6)),
            ("(i * 0xffffffffffffffff) & 0xffffffffffffffff", Whole((1 << 64) - 7)),
            ("1 if i < 8 else 2 if i < 4 else 3", Whole(1)),
            ("1 if i < 4 else 2 if i < 6 else 3", Whole(3)),
            ("0 if i == 7 else 1 // (i - 7)", Whole(0)),
            ("(2 <= i) & (i << 1 < 4)", Whole(0)),
            ("max(i > 1, i != 7) == 1", Whole(1)),
            ("-pow(i, 2) + 1", Whole(-48)),
            ("2 * max(1, min(i + 1, 5 + 1))", Whole(12)),
            ("min(max(i, 9) + 1, max(20, i)) * 2", Whole(20)),
            ("floor(i / 2) + abs(-1)", Whole(4)),
            ("sqrt(i + 2) * 1e-1 * .5", Real(3.0 * 0.1 * 0.5)),
            ("i // 0", Undefined),
            ("pow(i, 100)", Undefined),
        ] {
            assert_eq!(at_seven(text), expected, "{text}");
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in ["i ^ 2", "i ** 2", "j + 1", "", "(i", "i +", "2 i", "min(i)", "min(1, 2, i)"] {
            assert!(text.parse::<Formula>().is_err(), "{text}");
        }
        for text in ["2 <= i < 4", "i > 2 & i < 5", "0 != (i) == 1"] {
            assert!(text.parse::<Formula>().unwrap_err().contains("do not chain"), "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn any_text_is_a_formula_or_an_error(
            text in r"([-+*/%&|(),{}. i0-9é]|pow\(|min\(|sin|<<|>>| if | else |1e99|0xff){1,14}",
        ) {
            if let Ok(formula) = text.parse::<Formula>() {
                formula.at(7);
            }
        }
    }
}
