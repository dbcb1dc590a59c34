//! Random kernels: statements with divergent control flow, memory of every kind, calls, atomics
//! and exchanges between work-items, on a random grid.

use itertools::Itertools;

use super::expression::{ExpressionWriter, FLOATS, INTEGERS, Scope, any_type};
use super::rng::Rng;

/// A kernel has this many statements, and stores a digest of all its values after each. The first
/// wrong element of its output so names the statement.
pub const CHECKPOINTS: usize = 8;
const FUNCTIONS: usize = 2;
const DEPTH: u32 = 2;

pub struct Kernel {
    pub grid: [usize; 3],
    pub workgroup: [usize; 3],
    pub source: String,
}

pub fn generate(name: &str, rng: &mut Rng) -> Kernel {
    let workgroup = rng.pick(&[[64, 1, 1], [96, 1, 1], [130, 1, 1], [8, 9, 1], [5, 4, 4]]);
    let grid = workgroup.map(|size| if size == 1 { 1 } else { size + rng.below(size / 2 + 1) });
    let mut writer = KernelWriter { name, rng };
    let functions = (0..FUNCTIONS).map(|index| writer.function(index)).join("");
    let start = writer.start();
    let body =
        (0..CHECKPOINTS - 1).map(|n| format!("  {} CHECKPOINT({n})\n", writer.phase())).join("");
    let geometry = grid.iter().chain(&workgroup).join(", ");
    let source = format!(
        "{functions}KERNEL({name}, {geometry},\n  EACH({start} FILL_CELLS)\n{body}  \
         EACH(NOTE_CELLS) CHECKPOINT(CHECKPOINTS - 1))\n"
    );
    Kernel { grid, workgroup, source }
}

struct KernelWriter<'a> {
    name: &'a str,
    rng: &'a mut Rng,
}

impl KernelWriter<'_> {
    fn expressions(&mut self) -> ExpressionWriter<'_> {
        let scope = if self.rng.below(4) == 0 { Scope::Uniform } else { Scope::Item };
        ExpressionWriter { rng: self.rng, scope }
    }

    fn value(&mut self, ty: &str) -> String {
        self.expressions().expression(ty, DEPTH)
    }

    fn simple(&mut self, ty: &str) -> String {
        self.expressions().expression(ty, 1)
    }

    fn function(&mut self, index: usize) -> String {
        let ty = any_type(self.rng);
        let value =
            ExpressionWriter { rng: self.rng, scope: Scope::Function }.expression(ty, DEPTH);
        format!("CALLED u64 {}_{index}(u64 a, u64 b) {{ return bits_{ty}({value}); }}\n", self.name)
    }

    fn start(&mut self) -> String {
        let variables = INTEGERS.iter().chain(&FLOATS).cartesian_product(0..2);
        variables
            .map(|(ty, n)| format!("s->{ty}_{n} = from_bits_{ty}(OWN({}));", self.rng.below(8)))
            .join(" ")
    }

    fn phase(&mut self) -> String {
        if self.rng.below(7) > 0 {
            return format!("EACH({})", self.statement(2));
        }
        let kind = self.rng.pick(&[
            "lds",
            "lds",
            "bpermute",
            "swizzle",
            "readlane",
            "quad",
            "row_shl",
            "row_shr",
            "row_ror",
            "row_mirror",
        ]);
        let (n, op) = (1 + self.rng.below(15), self.rng.pick(&["+", "^", "-", "&"]));
        format!("EXCHANGE({kind}, {n}, {op})")
    }

    fn statement(&mut self, nesting: u32) -> String {
        match self.rng.below(if nesting == 0 { 13 } else { 17 }) {
            0..6 => self.assignment() + &self.assignment(),
            6 | 7 => self.cell_access(),
            8 => self.array(),
            9 => self.pair(),
            10 => self.own_atomic(),
            11 => self.shared_atomic(),
            12 => {
                let (index, a, b) =
                    (self.rng.below(FUNCTIONS), self.simple("u64"), self.simple("i32"));
                format!("SET(u64, 0, {}_{index}({a}, {b}));", self.name)
            }
            _ => self.control(nesting - 1),
        }
    }

    fn assignment(&mut self) -> String {
        let ty = any_type(self.rng);
        format!("SET({ty}, {}, {});", self.rng.below(2), self.value(ty))
    }

    fn control(&mut self, nesting: u32) -> String {
        let (first, second) = (self.statement(nesting), self.statement(0));
        let (condition, number) = (self.expressions().condition(1), self.simple("u32"));
        match self.rng.below(4) {
            0 | 1 => format!("if {condition} {{ {first} }} else {{ {second} }}"),
            2 => format!(
                "for (u32 n = {number} % 5; n; n--) {{ {first} if {condition} break; {second} }}"
            ),
            _ => format!(
                "switch ({number} % 5) {{ case 0: {{ {first} }} case 1: {{ {second} }} break; \
                 case 3: s->digest++; }}"
            ),
        }
    }

    /// One of the cells. A choice made at run time needs flat addresses.
    fn cell(&mut self, kinds: &[&str]) -> String {
        let (one, other) = (self.rng.pick(kinds), self.rng.pick(kinds));
        match self.rng.below(3) {
            0 => format!("({} ? s->{one}_cell : s->{other}_cell)", self.expressions().condition(0)),
            _ => format!("s->{one}_cell"),
        }
    }

    fn element(&mut self, ty: &str, kinds: &[&str]) -> String {
        format!("AT({ty}, {}, {})", self.cell(kinds), self.expressions().expression("u8", 0))
    }

    fn cell_access(&mut self) -> String {
        let kinds = ["global", "lds", "private"];
        let (stored, loaded) = (self.rng.pick(&INTEGERS), self.rng.pick(&INTEGERS));
        let (to, from) = (self.element(stored, &kinds), self.element(loaded, &kinds));
        format!("{to} = {}; SET({loaded}, 1, {from});", self.simple(stored))
    }

    /// Compilers keep a small array in registers and index those. LLVM 12 gets that wrong for
    /// 64-bit elements, whose halves it writes to one register, and LLVM 15 for bytes, which it
    /// inserts with a 16-bit mask.
    fn array(&mut self) -> String {
        let (ty, len) =
            (self.rng.pick(&["u16", "i16", "u32", "u32", "i32"]), self.rng.pick(&[4, 16, 32]));
        let [seed, value] = [ty; 2].map(|ty| self.simple(ty));
        let [to, from] = ["u32"; 2].map(|ty| self.simple(ty));
        let elements = (0..len).map(|index| format!("({ty})(seed + {index})")).join(", ");
        format!(
            "{{ {ty} seed = {seed}, array[] = {{{elements}}}; array[{to} % {len}] = {value}; \
             SET({ty}, 0, array[{from} % {len}]); }}"
        )
    }

    fn pair(&mut self) -> String {
        let ty = self.rng.pick(&["u16", "i16", "f16", "f16", "f32"]);
        let op = self.rng.pick(if ty == "i16" { &["^", "&"] } else { &["+", "-", "*"][..] });
        format!("PAIR({ty}, {op}, {})", (0..4).map(|_| self.simple(ty)).join(", "))
    }

    /// No other work-item uses this address, so the old value is known too.
    fn own_atomic(&mut self) -> String {
        let ty = self.rng.pick(&["u32", "i32", "u64", "i64"]);
        let (at, value) = (self.element(ty, &["global", "lds"]), self.simple(ty));
        let old =
            match self.rng.pick(&["add", "sub", "and", "or", "xor", "min", "max", "swap", "cas"]) {
                "swap" => format!("SWAP(&{at}, {value})"),
                "cas" => format!("__sync_val_compare_and_swap(&{at}, ({ty})OWN(0), {value})"),
                op => format!("ATOMIC({op}, &{at}, {value})"),
            };
        format!("SET({ty}, 1, {old});")
    }

    /// Each total has one operation, for which the order does not matter.
    fn shared_atomic(&mut self) -> String {
        let totals = ["add", "xor", "max", "sub"].into_iter().cartesian_product(["u32", "u64"]);
        let (index, (op, ty)) = self.rng.pick(&totals.enumerate().collect_vec());
        format!("ATOMIC({op}, ({ty} *)&totals[{index}], {});", self.simple(ty))
    }
}
