//! Opens a shared library, and turns its C functions into methods that return a `Result`.

use std::error::Error as _;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::{self, ManuallyDrop};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix;

/// A library cannot be loaded, or lacks a function.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

/// Stays loaded until the process ends: ROCm's libraries leave threads and exit handlers behind.
pub struct Library {
    handle: ManuallyDrop<unix::Library>,
    path: PathBuf,
}

impl Library {
    pub fn open(path: &Path) -> Result<Self, Unavailable> {
        // SAFETY: the library's constructors are code under test, and this process exists to
        // contain whatever they do.
        match unsafe { unix::Library::open(Some(path), unix::RTLD_NOW) } {
            Ok(handle) => Ok(Self { handle: ManuallyDrop::new(handle), path: path.to_owned() }),
            Err(error) => {
                // The source holds the dynamic linker's text, which names a missing dependency.
                let reason = error.source().map_or(error.to_string(), ToString::to_string);
                Err(Unavailable(format!("cannot load {}: {reason}", path.display())))
            }
        }
    }

    /// # Safety
    /// `F` must be the pointer type of the function with this name.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Unavailable> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let symbol = unsafe { self.handle.get::<F>(name) };
        let missing = |_| Unavailable(format!("{} has no function {name}", self.path.display()));
        symbol.map(|symbol| *symbol).map_err(missing)
    }

    /// The file that this function really comes from, which may be one of the dependencies.
    pub fn file_of(&self, function: &str) -> Result<PathBuf, Unavailable> {
        // SAFETY: any symbol may be taken as an address.
        let address = unsafe { self.function::<*mut c_void>(function) }?;
        let file = match LoadedAddress::of(address) {
            Some(location) => Path::new(OsStr::from_bytes(location.file.to_bytes())),
            None => &self.path,
        };
        Ok(file.canonicalize().unwrap_or_else(|_| file.to_owned()))
    }
}

/// Where an address lies among the loaded files.
pub struct LoadedAddress {
    pub file: &'static CStr,
    pub offset: usize,
    pub symbol: Option<&'static CStr>,
}

impl LoadedAddress {
    pub fn of(address: *const c_void) -> Option<Self> {
        // SAFETY: all zeros is a valid `Dl_info`.
        let mut info: libc::Dl_info = unsafe { mem::zeroed() };
        // SAFETY: `dladdr` only compares the address, and leaves `info` alone if it is in no file.
        unsafe { libc::dladdr(address, &mut info) };
        // SAFETY: these are the dynamic linker's strings, and the probe unloads nothing.
        let text = |name: *const c_char| (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
        Some(Self {
            file: text(info.dli_fname)?,
            offset: address.addr() - info.dli_fbase.addr(),
            symbol: text(info.dli_sname),
        })
    }
}

/// What [`c_functions`] needs to know about a library.
pub trait Api {
    type Error: From<Unavailable>;

    fn library(&self) -> &Library;

    /// The name under which the library exports a function.
    fn symbol(call: &'static str) -> &'static str {
        call
    }

    /// Called before each function.
    fn announce(&self, _call: &'static str) {}

    /// Describes a status other than 0.
    fn failure(&self, call: &str, status: u32) -> Self::Error;
}

/// Declares C functions as methods of an [`Api`]. As in an `extern` block, `safe` promises that
/// the parameters' types admit no invalid call. A function without a return type returns a status.
///
/// Each is looked up when it is called, so an old release may lack those that it never needs.
macro_rules! c_functions {
    (impl $api:ty { $($safety:tt fn $name:ident $params:tt $(-> $value:ty)?;)* }) => {
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "C's own signatures")]
        impl $api {
            $(c_functions!(@method $safety $name $params $($value)?);)*
        }
    };
    (@method safe $($rest:tt)*) => { c_functions!(@define [] $($rest)*); };
    (@method unsafe $($rest:tt)*) => { c_functions!(@define [unsafe] $($rest)*); };
    (@define [$($safety:tt)?] $name:ident ($($arg:ident: $kind:ty),* $(,)?)) => {
        pub $($safety)? fn $name(&self, $($arg: $kind),*)
            -> std::result::Result<(), <Self as Api>::Error>
        {
            match c_functions!(@call self $name ($($arg: $kind),*) u32) {
                0 => Ok(()),
                status => Err(self.failure(stringify!($name), status)),
            }
        }
    };
    (@define [$($safety:tt)?] $name:ident ($($arg:ident: $kind:ty),* $(,)?) $value:ty) => {
        pub $($safety)? fn $name(&self, $($arg: $kind),*)
            -> std::result::Result<$value, <Self as Api>::Error>
        {
            Ok(c_functions!(@call self $name ($($arg: $kind),*) $value))
        }
    };
    (@call $api:ident $name:ident ($($arg:ident: $kind:ty),*) $value:ty) => {{
        type Function = unsafe extern "C" fn($($kind),*) -> $value;
        let symbol = Self::symbol(stringify!($name));
        // SAFETY: the declaration repeats the one in the library's header.
        let function = unsafe { $api.library().function::<Function>(symbol) }?;
        $api.announce(stringify!($name));
        // SAFETY: the arguments are valid by their types, or else the method is unsafe.
        unsafe { function($($arg),*) }
    }};
}
pub(super) use c_functions;

/// The text in a buffer that C code filled, up to its first NUL.
pub fn text_in(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// # Safety
/// The pointer must be null, or point to a NUL-terminated string.
pub unsafe fn text_at(pointer: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for any pointer that is not null.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}
