//! The declarations of `amd_comgr.h` that the probe uses.

use std::ffi::c_char;

use crate::probe::library::{Api, Library, Unavailable, c_functions};

pub struct Functions(pub Library);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error("{call} failed with {}", status_name(*.status))]
    Status { call: String, status: u32 },
}

fn status_name(status: u32) -> String {
    match status {
        1 => "AMD_COMGR_STATUS_ERROR".into(),
        2 => "AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT".into(),
        3 => "AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES".into(),
        _ => format!("status {status}"),
    }
}

impl Api for Functions {
    type Error = Error;

    fn library(&self) -> &Library {
        &self.0
    }

    fn failure(&self, call: &str, status: u32) -> Error {
        Error::Status { call: call.into(), status }
    }
}

/// A data object, a data set or an action's settings. Only the wrapper that owns one holds it.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Handle(u64);

/// `amd_comgr_data_kind_t`, which is numbered alike in all versions.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum DataKind {
    Source = 1,
    Log = 5,
    Bitcode = 6,
    Executable = 8,
}

c_functions! {
    impl Functions {
        safe fn amd_comgr_get_version(major: &mut usize, minor: &mut usize) -> ();
        safe fn amd_comgr_get_isa_count(count: &mut usize);
        safe fn amd_comgr_get_isa_name(index: usize, name: &mut *const c_char);

        safe fn amd_comgr_create_data(kind: DataKind, data: &mut Handle);
        unsafe fn amd_comgr_set_data(data: Handle, size: usize, bytes: *const u8);
        unsafe fn amd_comgr_set_data_name(data: Handle, name: *const c_char);
        safe fn amd_comgr_release_data(data: Handle);
        unsafe fn amd_comgr_get_data(data: Handle, size: &mut usize, bytes: *mut u8);
        unsafe fn amd_comgr_get_data_name(data: Handle, size: &mut usize, name: *mut u8);

        safe fn amd_comgr_create_data_set(set: &mut Handle);
        safe fn amd_comgr_destroy_data_set(set: Handle);
        safe fn amd_comgr_data_set_add(set: Handle, data: Handle);
        safe fn amd_comgr_action_data_count(set: Handle, kind: DataKind, count: &mut usize);
        safe fn amd_comgr_action_data_get_data(
            set: Handle, kind: DataKind, index: usize, data: &mut Handle,
        );

        safe fn amd_comgr_create_action_info(info: &mut Handle);
        safe fn amd_comgr_destroy_action_info(info: Handle);
        unsafe fn amd_comgr_action_info_set_isa_name(info: Handle, name: *const c_char);
        safe fn amd_comgr_action_info_set_language(info: Handle, language: u32);
        unsafe fn amd_comgr_action_info_set_option_list(
            info: Handle, options: *const *const c_char, count: usize,
        );
        unsafe fn amd_comgr_action_info_set_options(info: Handle, options: *const c_char);
        safe fn amd_comgr_action_info_set_logging(info: Handle, logging: bool);
        safe fn amd_comgr_do_action(kind: u32, info: Handle, input: Handle, output: Handle);
    }
}
