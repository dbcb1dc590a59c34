//! Readers that can look ahead, and that count.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use anyhow::{Result, bail, ensure};

use super::limits::check_object_size;

/// The least that is read at once. It fits in a CPU's cache.
const CHUNK_BYTES: usize = 128 << 10;
pub const CUT_SHORT: &str = "it is cut short";

/// A reader that can look ahead by any distance.
///
/// An error of the source only ends the stream, so that all that came before it can still be used.
/// [`Stream::finish`] then returns it.
pub struct Stream<'a> {
    source: &'a mut dyn Read,
    buffer: Vec<u8>,
    /// How much of the buffer has been consumed.
    start: usize,
    position: u64,
    /// How the source ended, once it has.
    end: Option<Result<(), String>>,
}

impl<'a> Stream<'a> {
    pub fn new(source: &'a mut dyn Read) -> Self {
        Self { source, buffer: Vec::new(), start: 0, position: 0, end: None }
    }

    /// How many bytes have been consumed.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// At least the next `size` bytes, unless the stream ends before.
    pub fn peek(&mut self, size: usize) -> &[u8] {
        let missing = size.saturating_sub(self.buffer.len() - self.start);
        if missing > 0 && self.end.is_none() {
            self.buffer.drain(..self.start);
            self.start = 0;
            let wanted = missing.max(CHUNK_BYTES);
            self.end = match (&mut self.source).take(wanted as u64).read_to_end(&mut self.buffer) {
                Ok(count) => (count < wanted).then_some(Ok(())),
                Err(error) => Some(Err(error.to_string())),
            };
        }
        &self.buffer[self.start..]
    }

    /// Consumes the next `size` bytes, or all that are left, which is an error.
    pub fn take_object(&mut self, size: u64) -> Result<&[u8]> {
        let size = check_object_size(size)?;
        let available = self.peek(size).len().min(size);
        self.consume(available);
        ensure!(available == size, CUT_SHORT);
        Ok(&self.buffer[self.start - size..self.start])
    }

    /// Goes forward to this position, or to the end.
    pub fn skip_to(&mut self, position: u64) {
        while self.position < position
            && let available @ 1.. = self.peek(1).len()
        {
            self.consume((position - self.position).min(available as u64) as usize);
        }
    }

    /// Reads to the end, where checksums are compared, and returns the stream's size.
    pub fn finish(mut self) -> Result<u64> {
        self.skip_to(u64::MAX);
        match self.end {
            Some(Err(error)) => bail!("it cannot be read to its end: {error}"),
            _ => Ok(self.position),
        }
    }
}

impl BufRead for Stream<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.peek(1))
    }

    fn consume(&mut self, size: usize) {
        self.start += size;
        self.position += size as u64;
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let size = self.peek(1).read(out)?;
        self.consume(size);
        Ok(size)
    }
}

/// Tells `count` the size of each read, and fails if that does.
pub struct Counted<R, F> {
    pub reader: R,
    pub count: F,
}

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Counted<R, F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let size = self.reader.read(out)?;
        (self.count)(size as u64)?;
        Ok(size)
    }
}

impl<R: Seek, F> Seek for Counted<R, F> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.reader.seek(position)
    }
}

/// For the formats whose index is at their end.
pub trait ReadAndSeek: Read + Seek {}

impl<T: Read + Seek> ReadAndSeek for T {}
