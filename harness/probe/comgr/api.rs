//! Owning wrappers around comgr's handles.

use std::ffi::CString;
use std::path::Path;
use std::ptr;

use super::numbering::{Action, Language};
pub use super::sys::{DataKind, Error};
use super::sys::{Functions, Handle};
use crate::probe::library::{Library, Unavailable, text_at, text_in};

pub type Result<T> = std::result::Result<T, Error>;

pub struct Comgr {
    functions: Functions,
    /// Major and minor.
    pub version: (usize, usize),
}

impl Comgr {
    pub fn open(path: &Path) -> Result<Self> {
        let functions = Functions(Library::open(path)?);
        let (mut major, mut minor) = (0, 0);
        functions.amd_comgr_get_version(&mut major, &mut minor)?;
        Ok(Self { functions, version: (major, minor) })
    }

    pub fn isa_names(&self) -> Result<Vec<String>> {
        let mut count = 0;
        self.functions.amd_comgr_get_isa_count(&mut count)?;
        let name_at = |index| {
            let mut name = ptr::null();
            self.functions.amd_comgr_get_isa_name(index, &mut name)?;
            // SAFETY: comgr answers with a string from a static table.
            Ok(unsafe { text_at(name) }.unwrap_or_default())
        };
        (0..count).map(name_at).collect()
    }

    pub fn data_set(&self) -> Result<DataSet<'_>> {
        let mut handle = Handle::default();
        self.functions.amd_comgr_create_data_set(&mut handle)?;
        Ok(DataSet { functions: &self.functions, handle })
    }

    pub fn settings(
        &self,
        isa: &str,
        language: Language,
        options: &[String],
    ) -> Result<Settings<'_>> {
        let functions = &self.functions;
        let mut handle = Handle::default();
        functions.amd_comgr_create_action_info(&mut handle)?;
        let settings = Settings { functions, handle, major: self.version.0 };
        let isa = c_string(isa)?;
        // SAFETY: the name is NUL-terminated, and comgr copies it.
        unsafe { functions.amd_comgr_action_info_set_isa_name(handle, isa.as_ptr()) }?;
        functions.amd_comgr_action_info_set_language(handle, language.number(self.version.0))?;
        functions.amd_comgr_action_info_set_logging(handle, true)?;
        settings.set_options(options)?;
        Ok(settings)
    }
}

/// The ISA, language and options of an action, which comgr calls its "action info".
pub struct Settings<'a> {
    functions: &'a Functions,
    handle: Handle,
    major: usize,
}

impl Settings<'_> {
    fn set_options(&self, options: &[String]) -> Result<()> {
        let Self { functions, handle, .. } = *self;
        let owned = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        let list: Vec<_> = owned.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the list holds this many NUL-terminated strings, and comgr copies them.
        let result = unsafe {
            functions.amd_comgr_action_info_set_option_list(handle, list.as_ptr(), list.len())
        };
        if !matches!(result, Err(Error::Unavailable(_))) {
            return result;
        }
        // The first releases take one string, which they split at spaces.
        let joined = c_string(&options.join(" "))?;
        // SAFETY: the string is NUL-terminated, and comgr copies it.
        unsafe { functions.amd_comgr_action_info_set_options(handle, joined.as_ptr()) }
    }

    /// `output` receives the log even when the action fails.
    pub fn perform(&self, action: Action, input: &DataSet, output: &mut DataSet) -> Result<()> {
        let major = self.major;
        let lacking = || Unavailable(format!("comgr {major} has no action {action:?}"));
        let action = action.number(major).ok_or_else(lacking)?;
        self.functions.amd_comgr_do_action(action, self.handle, input.handle, output.handle)
    }
}

impl Drop for Settings<'_> {
    fn drop(&mut self) {
        let _ = self.functions.amd_comgr_destroy_action_info(self.handle);
    }
}

pub struct DataSet<'a> {
    functions: &'a Functions,
    handle: Handle,
}

impl<'a> DataSet<'a> {
    pub fn add(&mut self, kind: DataKind, name: &str, bytes: &[u8]) -> Result<()> {
        let functions = self.functions;
        let name = c_string(name)?;
        let mut handle = Handle::default();
        functions.amd_comgr_create_data(kind, &mut handle)?;
        // The set takes a reference of its own, so ours is released on return.
        let _reference = Data { functions, handle };
        // SAFETY: the pointer and the length are a slice's, and comgr copies it.
        unsafe { functions.amd_comgr_set_data(handle, bytes.len(), bytes.as_ptr()) }?;
        // SAFETY: the name is NUL-terminated, and comgr copies it.
        unsafe { functions.amd_comgr_set_data_name(handle, name.as_ptr()) }?;
        functions.amd_comgr_data_set_add(self.handle, handle)
    }

    pub fn items(&self, kind: DataKind) -> Result<Vec<Data<'a>>> {
        let mut count = 0;
        self.functions.amd_comgr_action_data_count(self.handle, kind, &mut count)?;
        let item_at = |index| {
            let mut handle = Handle::default();
            self.functions.amd_comgr_action_data_get_data(self.handle, kind, index, &mut handle)?;
            Ok(Data { functions: self.functions, handle })
        };
        (0..count).map(item_at).collect()
    }
}

impl Drop for DataSet<'_> {
    fn drop(&mut self) {
        let _ = self.functions.amd_comgr_destroy_data_set(self.handle);
    }
}

pub struct Data<'a> {
    functions: &'a Functions,
    handle: Handle,
}

type Getter = unsafe fn(&Functions, Handle, &mut usize, *mut u8) -> Result<()>;

impl Data<'_> {
    pub fn name(&self) -> Result<String> {
        Ok(text_in(&self.read(Functions::amd_comgr_get_data_name)?))
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.read(Functions::amd_comgr_get_data)
    }

    fn read(&self, get: Getter) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: a null buffer asks for the size alone.
        unsafe { get(self.functions, self.handle, &mut size, ptr::null_mut()) }?;
        let mut bytes = vec![0; size];
        // SAFETY: the buffer has the size that comgr asked for.
        unsafe { get(self.functions, self.handle, &mut size, bytes.as_mut_ptr()) }?;
        Ok(bytes)
    }
}

impl Drop for Data<'_> {
    fn drop(&mut self) {
        let _ = self.functions.amd_comgr_release_data(self.handle);
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Unavailable(format!("{text:?} holds a NUL byte")).into())
}
