//! Finds code anywhere in a file that is no archive, by the magic numbers of its containers.
//!
//! This needs no table of sections, which comes only at the end of a library. So it also finds what
//! a program embeds as plain data, and what is in a DLL. Compilers and runtimes hold the same magic
//! numbers as constants, so a match counts only if the bytes after it fit too.

use std::io::{BufRead, Read};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use object::elf::{ELFMAG, ET_REL};
use regex::bytes::Regex;

use super::limits::check_object_size;
use super::stream::{CUT_SHORT, Stream};
use super::{Finder, Found, Holder, kpack, offload_binary};
use crate::amdgpu::code_object::bundle::{self, Index, Slot};
use crate::amdgpu::code_object::{field, stated_size};

/// No match is longer than this, and the header of a container is no longer either.
const HEADER_BYTES: usize = 64;
/// The table of a bundle takes about 70 bytes for each target.
const MAX_INDEX_BYTES: usize = 64 << 10;
/// After this many damaged containers, a file is given up.
const MAX_FAILURES: usize = 100;
const ELF_TYPE_OFFSET: usize = 16;

/// Each alternative starts with fixed bytes, which lets the search use vector instructions.
static CONTAINER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?sx-u)
          \x7fELF \x02\x01\x01 .{11} \xe0\x00                    # 64 bits, for EM_AMDGPU
        | __CLANG_OFFLOAD_BUNDLE__ .{25} \x00{7} (host|hip|hcc|openmp)  # the first entry's id
        | CCOB [\x01-\x0f]\x00 [\x00-\x03]\x00                   # a version and a method
        | \x10\xff\x10\xad [\x01-\x0f]\x00{3} .{5}\x00{3} .\x00{7}  # a version, a size and an offset
        | \x82 (\xabkernel_name | \xb2kpack_search_paths)        # a MessagePack map";
    Regex::new(pattern).expect("it is ours")
});

impl Finder<'_> {
    pub(super) fn read_embedded(&mut self, stream: &mut Stream) -> Result<()> {
        let start = stream.peek(HEADER_BYTES);
        let mut is_at_container =
            [bundle::MAGIC, bundle::COMPRESSED_MAGIC].iter().any(|magic| start.starts_with(magic));
        let is_host_code = CONTAINER.find(start).is_none_or(|found| found.start() > 0);
        let host_size = stated_size(start).filter(|_| is_host_code);
        if let Some(size) = host_size
            && field(start, ELF_TYPE_OFFSET) == Some(ET_REL.0.to_le_bytes())
            && self.read_sections(stream, size)?
        {
            return Ok(());
        }
        let (mut bundles, mut failures) = (0, 0);
        while is_at_container || skip_to_container(stream) {
            is_at_container = false;
            let position = stream.position();
            let result = self.read_container(stream, &mut bundles);
            failures += usize::from(result.is_err());
            self.report_failure(result);
            ensure!(failures < MAX_FAILURES, "it is damaged in too many places to read on");
            stream.skip_to(position + 1);
        }
        ensure!(failures > 0 || host_size.is_none_or(|size| size <= stream.position()), CUT_SHORT);
        Ok(())
    }

    /// Returns whether the host's object file has a bundle in the form of sections.
    fn read_sections(&mut self, stream: &mut Stream, size: u64) -> Result<bool> {
        let entries = bundle::entries_in_sections(stream.peek(check_object_size(size)?))?;
        for entry in &entries {
            self.report_code(entry.bytes, Some(&entry.id), Holder::Bundle(0));
        }
        Ok(!entries.is_empty())
    }

    /// `bundles` counts those of the file.
    fn read_container(&mut self, stream: &mut Stream, bundles: &mut usize) -> Result<()> {
        let is_first = stream.position() == 0;
        let start = stream.peek(HEADER_BYTES);
        let mut next_bundle = || {
            *bundles += 1;
            if is_first { Holder::BundleFile } else { Holder::Bundle(*bundles - 1) }
        };
        if start.starts_with(bundle::MAGIC) {
            self.read_bundle(stream, next_bundle())
        } else if start.starts_with(bundle::COMPRESSED_MAGIC) {
            let result = self.read_compressed_bundle(stream, next_bundle());
            result.context("a compressed bundle cannot be read")
        } else if start.starts_with(&ELFMAG) {
            self.read_object(stream, if is_first { Holder::File } else { Holder::Embedded })
        } else if start.starts_with(offload_binary::MAGIC) {
            self.read_offload_binary(stream)
        } else {
            if let Some(library) = kpack::referring_library(stream) {
                self.report(Found::KpackReference(&library));
            }
            Ok(())
        }
    }

    fn read_object(&mut self, stream: &mut Stream, holder: Holder) -> Result<()> {
        let mut size = HEADER_BYTES as u64;
        // The first round finds the tables, and the second what they point to.
        for _ in 0..2 {
            size = stated_size(stream.peek(check_object_size(size)?)).context(CUT_SHORT)?;
        }
        self.report_code(stream.take_object(size)?, None, holder);
        Ok(())
    }

    fn read_bundle(&mut self, stream: &mut Stream, holder: Holder) -> Result<()> {
        let start = stream.position();
        let table = stream.peek(MAX_INDEX_BYTES);
        let index = Index::read(&table[..table.len().min(MAX_INDEX_BYTES)]);
        for Slot { id, offset, size } in index.ok_or(bundle::Error::Corrupt)?.slots {
            if !id.starts_with("host-") {
                stream.skip_to(start.saturating_add(offset));
                self.report_code(stream.take_object(size)?, Some(&id), holder);
            }
        }
        Ok(())
    }

    /// The decompressor finds the end by itself, which the first version's header does not state.
    fn read_compressed_bundle(&mut self, stream: &mut Stream, holder: Holder) -> Result<()> {
        let header: [u8; 24] = field(stream.peek(HEADER_BYTES), 0).context(CUT_SHORT)?;
        let number = |offset: usize, size: usize| {
            header[offset..][..size].iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
        };
        let (header_size, unpacked_size) = match number(4, 2) {
            1 => (20, number(8, 4)),
            2 => (24, number(12, 4)),
            3 => (32, number(16, 8)),
            version => bail!("its format has the unknown version {version}"),
        };
        self.allowance.check(unpacked_size)?;
        stream.skip_to(stream.position() + header_size);
        let decoder: Box<dyn Read> = match number(6, 2) {
            0 => Box::new(flate2::bufread::ZlibDecoder::new(stream)),
            1 => Box::new(zstd::Decoder::with_buffer(stream)?.single_frame()),
            method => bail!("it uses the unknown method {method}"),
        };
        let mut content = self.allowance.meter(decoder.take(unpacked_size + 1));
        let mut content = Stream::new(&mut content);
        let result = self.read_bundle(&mut content, holder);
        ensure!(content.finish()? == unpacked_size, "it does not have the size that it states");
        result
    }
}

/// Returns false, at the end of the stream, if there is no further container.
fn skip_to_container(stream: &mut Stream) -> bool {
    loop {
        let bytes = stream.peek(2 * HEADER_BYTES);
        let (size, found) = (bytes.len(), CONTAINER.find(bytes).map(|found| found.start()));
        if found.is_some() || size < 2 * HEADER_BYTES {
            stream.consume(found.unwrap_or(size));
            return found.is_some();
        }
        // A match may begin in the last bytes, and end in those that are not yet read.
        stream.consume(size - HEADER_BYTES);
    }
}
