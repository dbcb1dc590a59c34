//! Random C expressions of a given type, made of what `common.h` defines.
//!
//! They grow from templates. In one, `@` is another expression of the same type, `C` a condition,
//! `#` a small number, `T` the type, and `W` an unsigned type that its arithmetic is done in.

use super::rng::Rng;

pub const INTEGERS: [&str; 8] = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"];
pub const FLOATS: [&str; 3] = ["f16", "f32", "f64"];

/// Without the flip of bit 30, LLVM 15 takes the unsigned product of two shorts for a signed one.
#[rustfmt::skip]
const INTEGER_FORMS: [&str; 36] = [
    "(W)@ + (W)@", "(W)@ - (W)@", "(W)@ * (W)@", "(W)@ * (W)@ + (W)@", "(W)@ + (W)@ + (W)@",
    "@ & @", "@ | @", "@ ^ @", "@ & ~@", "~(@ ^ @)", "0 - (W)@", "blend_T(@, @, @)",
    "(W)@ << ((u32)@ % (8 * sizeof(T)))", "@ >> ((u32)@ % (8 * sizeof(T)))",
    "((W)@ << # % 8) + (W)@", "(W)@ << # | (W)@", "@ >> # & ((1 << #) - 1)", "rotate_T(@, @)",
    "div_T(@, @)", "rem_T(@, @)", "dividend(@) / (# + 2)", "dividend(@) % (# + 2)",
    "min_T(@, @)", "max_T(@, @)", "min_T(max_T(@, #), 100)", "max_T(max_T(@, @), @)", "abs_T(@)",
    "add_sat_T(@, @)", "sub_sat_T(@, @)", "clz_T(@) + ctz_T(@)", "__builtin_popcountl(@)",
    "__builtin_bswap32(@)", "(u64)((u32)@ ^ 1 << 30) * (u32)@ >> 32",
    "(i64)factor(@) * factor(@) >> 32",
    "((u32)@ & 0xffffff) * ((u32)@ & 0xffffff)", "table[@ & 7] + C",
];

/// `F` ends the name of a function of `<math.h>`. Adding 0 hides which zero `fmin` chose.
#[rustfmt::skip]
const FLOAT_FORMS: [&str; 19] = [
    "@ + @", "@ - @", "@ * @", "@ * (T)2", "-@", "fma_T(@, @, @)", "fma_T(@, -@, @)",
    "fma_T(@, @, (T)#.25)", "__builtin_fabsF(@)", "__builtin_floorF(@)", "__builtin_ceilF(@)",
    "__builtin_truncF(@)", "__builtin_rintF(@)", "__builtin_fminF(@, @) + 0",
    "__builtin_fmaxF(@, @) + 0", "__builtin_fminF(__builtin_fmaxF(@, 0), 1) + 0",
    "__builtin_sqrtF(__builtin_fabsF(@) + 1)",
    "__builtin_copysignF(@, sign_source(number_f64(@)))", "@ / @",
];

/// What an expression may read.
#[derive(Clone, Copy)]
pub enum Scope {
    Item,
    /// Only what is the same for a whole workgroup, so that the scalar unit gets the work.
    Uniform,
    /// The parameters `a` and `b` of a function, which are both `u64`.
    Function,
}

pub struct ExpressionWriter<'a> {
    pub rng: &'a mut Rng,
    pub scope: Scope,
}

pub fn any_type(rng: &mut Rng) -> &'static str {
    if rng.below(3) == 0 { rng.pick(&FLOATS) } else { rng.pick(&INTEGERS) }
}

impl ExpressionWriter<'_> {
    pub fn expression(&mut self, ty: &str, depth: u32) -> String {
        let is_float = FLOATS.contains(&ty);
        let inner = match self.rng.below(12) {
            _ if depth == 0 => self.leaf(ty),
            0 => self.leaf(ty),
            1 | 2 => self.conversion(ty, depth - 1),
            3 => self.fill("C ? @ : @", ty, depth - 1),
            _ => {
                let forms = match ty {
                    // The compiler's division of halves is not always correctly rounded.
                    "f16" => &FLOAT_FORMS[..FLOAT_FORMS.len() - 1],
                    _ if is_float => &FLOAT_FORMS,
                    _ => &INTEGER_FORMS,
                };
                let form = self.rng.pick(forms);
                self.fill(form, ty, depth - 1)
            }
        };
        if is_float { format!("to_{ty}({inner})") } else { format!("(({ty})({inner}))") }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let ty = any_type(self.rng);
        let form = self.rng.pick(&[
            "(@ < @)",
            "(@ >= @)",
            "(@ > @)",
            "(!(@ <= @))",
            "(@ != @)",
            "(@ == @)",
            "(@ < @ && @ > 0)",
            "(@ > @ || @ < 1)",
        ]);
        self.fill(form, ty, depth)
    }

    fn fill(&mut self, form: &str, ty: &str, depth: u32) -> String {
        let mut text = String::new();
        for symbol in form.chars() {
            text += &match symbol {
                '@' => self.expression(ty, depth),
                'C' => self.condition(depth.min(1)),
                '#' => self.rng.below(if ty.ends_with('8') { 8 } else { 16 }).to_string(),
                'T' => ty.into(),
                'W' => if ty.ends_with("64") { "u64" } else { "u32" }.into(),
                'F' => if ty == "f64" { "" } else { "f" }.into(),
                other => other.into(),
            };
        }
        text
    }

    fn conversion(&mut self, to: &str, depth: u32) -> String {
        let from = any_type(self.rng);
        let value = self.expression(from, depth);
        if FLOATS.contains(&to) || INTEGERS.contains(&from) {
            // Compilers differ in whether they round twice on the way to a half.
            return if to == "f16" { format!("(f32){value}") } else { value };
        }
        let bits: i32 = to[1..].parse().unwrap();
        let (low, high) = match to.starts_with('u') {
            true => ("-1".to_owned(), format!("0x1p{bits}")),
            false => (format!("-0x1p{}", bits - 1), format!("0x1p{}", bits - 1)),
        };
        format!("within_{}({value}, {low}, {high})", if from == "f64" { from } else { "f32" })
    }

    fn leaf(&mut self, ty: &str) -> String {
        let bits = match (self.rng.below(8), self.scope) {
            (0, _) if FLOATS.contains(&ty) => {
                return self
                    .rng
                    .pick(&["0.5f", "-1.0f", "4.0f", "0.0f", "3.25f", "-100.5f"])
                    .into();
            }
            (0 | 1, _) => format!("{:#x}ul", self.rng.interesting()),
            (_, Scope::Function) => self.rng.pick(&["a", "b"]).into(),
            (2, _) | (_, Scope::Uniform) => format!("UNIFORM({})", self.rng.below(64)),
            (3 | 4, _) => format!("OWN({})", self.rng.below(8)),
            _ => return format!("s->{ty}_{}", self.rng.below(2)),
        };
        format!("from_bits_{ty}({bits})")
    }
}
