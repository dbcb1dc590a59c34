//! The rules that must compare things: versions, targets, or an object with a runtime. A cause
//! that a message alone identifies needs no rule, only its phrase in `causes.toml`.

mod build;
mod execute;
mod findings;
mod integrated;
mod libraries;
mod load;
mod overrides;
mod prebuilt;
mod target;
mod tools;

use super::causes::CauseRule;

pub const ALL: &[CauseRule] = &[
    findings::first_finding,
    libraries::unresolved_library_or_symbol,
    libraries::two_llvms_in_a_crash,
    libraries::executable_stack,
    overrides::unusable_value,
    overrides::unsafe_value,
    overrides::ran_code_of_another_chip,
    integrated::integrated_gpu_picked,
    prebuilt::library_lacks_gpu,
    tools::tool_missing,
    tools::target_id_as_processor,
    tools::triton_lacks_target,
    build::compiler_lacks_target,
    build::object_for_no_processor,
    build::target_lacks_feature,
    build::compiler_lacks_code_object,
    build::bitcode_from_another_llvm,
    build::no_library_for_abi,
    build::builtin_renamed,
    build::no_library_for_processor,
    build::lld_too_old,
    build::missing_header,
    build::source_error,
    build::compiler_crash,
    load::runtime_lacks_gpu,
    load::code_object_too_new,
    load::code_object_too_old,
    load::malformed_code_object,
    load::undefined_symbols,
    load::kernel_not_found,
    target::unknown_to_runtime,
    target::generic_unsupported,
    target::wrong_processor,
    target::wrong_features,
    target::possibly_wrong_processor,
    target::possibly_wrong_features,
    execute::argument_mismatch,
    execute::mixed_abi_versions,
    execute::libraries_predate_abi,
    execute::bad_descriptor,
    execute::dynamic_stack_unsized,
    execute::scratch_overrun,
    execute::hang,
    execute::wrong_result,
    execute::shutdown_crash,
];
