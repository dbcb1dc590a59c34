//! What an access does to the bytes that it touches.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
    Atomic,
}

impl Direction {
    pub const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Atomic];

    #[inline(always)]
    pub fn conflicts_with(self, other: Self) -> bool {
        self != other || self == Self::Write
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Read => "read of",
            Self::Write => "write to",
            Self::Atomic => "atomic on",
        }
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::Atomic => "atomically updates",
        }
    }
}
