//! Files that hold other files. Wheels and conda packages are zip archives, and Debian packages and
//! static libraries are ar archives.

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::limits::MAX_NESTING;
use super::stream::{CUT_SHORT, Counted, ReadAndSeek, Stream};
use super::{Finder, decompressed, kpack};
use crate::amdgpu::code_object::text;

const TAR_BLOCK: usize = 512;
const TAR_MAGIC: &[u8] = b"ustar";
const TAR_MAGIC_OFFSET: usize = 257;
/// The tar reader keeps the headers of a member in memory, however long they are.
const MAX_TAR_HEADER_BYTES: u64 = 16 << 20;
const AKS2_HEADER_BYTES: u64 = 16;

#[derive(Clone, Copy)]
enum Format {
    Tar,
    Ar,
    Zip,
    Kpack,
    /// One compressed file, after a header of this size.
    Compressed(u64),
    /// It may well hold code, so it cannot be passed over in silence.
    Unsupported(&'static str),
}

impl Format {
    fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            _ if is_tar_header(start) => Self::Tar,
            _ if start.starts_with(b"!<arch>\n") => Self::Ar,
            _ if start.starts_with(b"PK\x03\x04") => Self::Zip,
            _ if start.starts_with(kpack::MAGIC) => Self::Kpack,
            [0x1f, 0x8b, 8, ..]
            | [0xfd, b'7', b'z', b'X', b'Z', ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => Self::Compressed(0),
            // PyTorch's attention kernels are in these packs of AOTriton's.
            _ if start.starts_with(b"AKS2") => Self::Compressed(AKS2_HEADER_BYTES),
            _ if start.starts_with(b"\xed\xab\xee\xdb") => Self::Unsupported("an RPM package"),
            _ if start.starts_with(b"7z\xbc\xaf") => Self::Unsupported("a 7z archive"),
            _ if start.starts_with(b"hsqs") => Self::Unsupported("a SquashFS image"),
            _ if start.starts_with(b"\x04\x22\x4d\x18") => Self::Unsupported("compressed with LZ4"),
            _ if start.starts_with(b"!<thin>\n") => Self::Unsupported("a thin archive"),
            _ => return None,
        })
    }
}

/// Whether a file that starts like this holds other files.
pub fn is_archive(start: &[u8]) -> bool {
    Format::of(start).is_some()
}

fn is_tar_header(block: &[u8]) -> bool {
    let after_magic = block.get(TAR_MAGIC_OFFSET..).and_then(|rest| rest.strip_prefix(TAR_MAGIC));
    matches!(after_magic, Some([0 | b' ', b'0' | b' ' | 0, b'0' | 0, ..]))
}

impl Finder<'_> {
    /// Reads a file of any kind, and returns its size. `seekable` is the same file, if it is on disk.
    pub(super) fn read_content(
        &mut self,
        source: &mut dyn Read,
        seekable: Option<&mut dyn ReadAndSeek>,
    ) -> Result<u64> {
        let mut stream = Stream::new(source);
        let format = Format::of(stream.peek(TAR_BLOCK));
        let result = match (format, seekable) {
            (None, _) => self.read_embedded(&mut stream),
            (Some(Format::Unsupported(what)), _) => {
                bail!("it is {what}, which rocmatrix cannot open; unpack it first")
            }
            _ if self.nesting == MAX_NESTING => {
                bail!("it is nested deeper than the limit of {MAX_NESTING} archives")
            }
            (Some(format @ (Format::Zip | Format::Kpack)), Some(file)) => {
                self.nested(|finder| finder.read_by_index(format, file))?;
                return Ok(file.seek(io::SeekFrom::End(0))?);
            }
            (Some(format), _) => self.nested(|finder| finder.read_in_order(format, &mut stream)),
        };
        // An error of the source explains whatever seemed wrong with the content.
        let size = stream.finish()?;
        result.map(|()| size)
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    fn read_in_order(&mut self, format: Format, stream: &mut Stream) -> Result<()> {
        match format {
            Format::Tar => self.read_tar(stream),
            Format::Ar => self.read_ar(stream),
            Format::Compressed(header_size) => {
                stream.skip_to(header_size);
                let mut content = self.allowance.meter(decompressed(stream)?);
                self.read_content(&mut content, None).map(drop)
            }
            _ => {
                let copy = tempfile::tempfile()
                    .and_then(|mut file| io::copy(stream, &mut file).map(|_| file));
                self.read_by_index(format, &mut copy.context("cannot copy it to a temporary file")?)
            }
        }
    }

    fn read_by_index(&mut self, format: Format, file: &mut dyn ReadAndSeek) -> Result<()> {
        file.rewind()?;
        match format {
            Format::Kpack => self.read_kpack(file),
            _ => self.read_zip(file),
        }
    }

    fn read_zip(&mut self, file: &mut dyn ReadAndSeek) -> Result<()> {
        let mut zip = zip::ZipArchive::new(BufReader::new(file))
            .context("it is a zip archive that is cut short or damaged")?;
        for index in 0..zip.len() {
            self.allowance.check(0)?;
            let name = zip.by_index_raw(index).map(|member| text(member.name_raw()));
            let name = name.unwrap_or_else(|_| format!("member {}", index + 1));
            self.enter(&name, |finder| {
                let member = zip.by_index(index)?;
                let size = member.size();
                finder.allowance.check(size)?;
                finder.read_member(&mut finder.allowance.meter(member), size)
            });
        }
        Ok(())
    }

    fn read_ar(&mut self, stream: &mut Stream) -> Result<()> {
        let mut archive = ar::Archive::new(stream);
        while let Some(member) = archive.next_entry() {
            let mut member = member.context("it is cut short or damaged")?;
            let (name, size) = (text(member.header().identifier()), member.header().size());
            self.enter(&name, |finder| finder.read_member(&mut member, size));
        }
        Ok(())
    }

    /// After a damaged header, and after the end of an archive, this looks for the next header.
    fn read_tar(&mut self, stream: &mut Stream) -> Result<()> {
        let mut result = Ok(());
        // An archive ends with two empty blocks, and the reader stops after the first.
        let mut has_end = false;
        while let block @ [_, ..] = stream.peek(TAR_BLOCK) {
            has_end = !is_tar_header(block);
            if has_end {
                stream.skip_to(stream.position() + TAR_BLOCK as u64);
            } else {
                result = result.and(self.read_tar_members(stream));
                self.allowance.check(0)?;
            }
        }
        ensure!(has_end, CUT_SHORT);
        result
    }

    fn read_tar_members(&mut self, stream: &mut Stream) -> Result<()> {
        let may_read = Cell::new(MAX_TAR_HEADER_BYTES);
        let count = |bytes| {
            may_read.set(may_read.get().checked_sub(bytes).ok_or(io::ErrorKind::FileTooLarge)?);
            Ok(())
        };
        let mut archive = tar::Archive::new(Counted { reader: stream, count });
        for member in archive.entries()? {
            // The reader's own message may quote whatever bytes it took for a header.
            let mut member = member.map_err(|_| anyhow!("the header of a member is damaged"))?;
            let (name, size) = (text(&member.path_bytes()), member.size());
            // The holes of a sparse file are made up here, and not by a decompressor.
            if member.header().entry_type().is_gnu_sparse() || self.allowance.check(size).is_err() {
                self.allowance.spend(size)?;
            }
            may_read.set(u64::MAX);
            self.enter(&name, |finder| finder.read_member(&mut member, size));
            io::copy(&mut member, &mut io::sink())?;
            may_read.set(MAX_TAR_HEADER_BYTES);
        }
        Ok(())
    }

    fn read_member(&mut self, member: &mut dyn Read, size: u64) -> Result<()> {
        ensure!(self.read_content(member, None)? >= size, CUT_SHORT);
        Ok(())
    }

    /// Reads a member under its name, and reports a failure as that member's.
    fn enter(&mut self, name: &str, read: impl FnOnce(&mut Self) -> Result<()>) {
        let depth = self.location.0.len();
        if !is_content_of_package(name) {
            self.location.0.push(name.trim_start_matches("./").to_owned());
        }
        let result = read(self);
        self.report_failure(result);
        self.location.0.truncate(depth);
    }
}

/// People think of the files of a Debian or conda package as being in the package itself.
fn is_content_of_package(name: &str) -> bool {
    name.starts_with("data.tar") || (name.starts_with("pkg-") && name.ends_with(".tar.zst"))
}
