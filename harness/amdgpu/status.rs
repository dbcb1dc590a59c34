//! The names and numbers of the statuses that the HSA and HIP runtimes return.

pub fn hsa_name(code: u32) -> Option<&'static str> {
    name_in(HSA, code)
}

/// The number for a full name, in any case.
pub fn hsa_code(name: &str) -> Option<u32> {
    code_in(HSA, name)
}

pub fn hip_name(code: u32) -> Option<&'static str> {
    name_in(HIP, code)
}

/// The number for a full name, in any case.
pub fn hip_code(name: &str) -> Option<u32> {
    code_in(HIP, name).or_else(|| code_in(OLDER_HIP_NAMES, name))
}

fn name_in(table: &[(u32, &'static str)], code: u32) -> Option<&'static str> {
    table.iter().find(|(known, _)| *known == code).map(|(_, name)| *name)
}

fn code_in(table: &[(u32, &str)], name: &str) -> Option<u32> {
    table.iter().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|(code, _)| *code)
}

/// `hsa_status_t` with its extensions. No number has changed since ROCm 2.0.
pub const HSA: &[(u32, &str)] = &[
    (0x0, "HSA_STATUS_SUCCESS"),
    (0x1, "HSA_STATUS_INFO_BREAK"),
    (0x28, "HSA_STATUS_ERROR_INVALID_MEMORY_POOL"),
    (0x29, "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION"),
    (0x2a, "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION"),
    (0x2b, "HSA_STATUS_ERROR_MEMORY_FAULT"),
    (0x2c, "HSA_STATUS_CU_MASK_REDUCED"),
    (0x2d, "HSA_STATUS_ERROR_OUT_OF_REGISTERS"),
    (0x2e, "HSA_STATUS_ERROR_RESOURCE_BUSY"),
    (0x2f, "HSA_STATUS_ERROR_NOT_SUPPORTED"),
    (0x1000, "HSA_STATUS_ERROR"),
    (0x1001, "HSA_STATUS_ERROR_INVALID_ARGUMENT"),
    (0x1002, "HSA_STATUS_ERROR_INVALID_QUEUE_CREATION"),
    (0x1003, "HSA_STATUS_ERROR_INVALID_ALLOCATION"),
    (0x1004, "HSA_STATUS_ERROR_INVALID_AGENT"),
    (0x1005, "HSA_STATUS_ERROR_INVALID_REGION"),
    (0x1006, "HSA_STATUS_ERROR_INVALID_SIGNAL"),
    (0x1007, "HSA_STATUS_ERROR_INVALID_QUEUE"),
    (0x1008, "HSA_STATUS_ERROR_OUT_OF_RESOURCES"),
    (0x1009, "HSA_STATUS_ERROR_INVALID_PACKET_FORMAT"),
    (0x100a, "HSA_STATUS_ERROR_RESOURCE_FREE"),
    (0x100b, "HSA_STATUS_ERROR_NOT_INITIALIZED"),
    (0x100c, "HSA_STATUS_ERROR_REFCOUNT_OVERFLOW"),
    (0x100d, "HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS"),
    (0x100e, "HSA_STATUS_ERROR_INVALID_INDEX"),
    (0x100f, "HSA_STATUS_ERROR_INVALID_ISA"),
    (0x1010, "HSA_STATUS_ERROR_INVALID_CODE_OBJECT"),
    (0x1011, "HSA_STATUS_ERROR_INVALID_EXECUTABLE"),
    (0x1012, "HSA_STATUS_ERROR_FROZEN_EXECUTABLE"),
    (0x1013, "HSA_STATUS_ERROR_INVALID_SYMBOL_NAME"),
    (0x1014, "HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED"),
    (0x1015, "HSA_STATUS_ERROR_VARIABLE_UNDEFINED"),
    (0x1016, "HSA_STATUS_ERROR_EXCEPTION"),
    (0x1017, "HSA_STATUS_ERROR_INVALID_ISA_NAME"),
    (0x1018, "HSA_STATUS_ERROR_INVALID_CODE_SYMBOL"),
    (0x1019, "HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL"),
    (0x1020, "HSA_STATUS_ERROR_INVALID_FILE"),
    (0x1021, "HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER"),
    (0x1022, "HSA_STATUS_ERROR_INVALID_CACHE"),
    (0x1023, "HSA_STATUS_ERROR_INVALID_WAVEFRONT"),
    (0x1024, "HSA_STATUS_ERROR_INVALID_SIGNAL_GROUP"),
    (0x1025, "HSA_STATUS_ERROR_INVALID_RUNTIME_STATE"),
    (0x1026, "HSA_STATUS_ERROR_FATAL"),
    (0x2000, "HSA_EXT_STATUS_ERROR_INVALID_PROGRAM"),
    (0x2001, "HSA_EXT_STATUS_ERROR_INVALID_MODULE"),
    (0x2002, "HSA_EXT_STATUS_ERROR_INCOMPATIBLE_MODULE"),
    (0x2003, "HSA_EXT_STATUS_ERROR_MODULE_ALREADY_INCLUDED"),
    (0x2004, "HSA_EXT_STATUS_ERROR_SYMBOL_MISMATCH"),
    (0x2005, "HSA_EXT_STATUS_ERROR_FINALIZATION_FAILED"),
    (0x2006, "HSA_EXT_STATUS_ERROR_DIRECTIVE_MISMATCH"),
    (0x3000, "HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED"),
    (0x3001, "HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED"),
    (0x3002, "HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED"),
    (0x3003, "HSA_EXT_STATUS_ERROR_SAMPLER_DESCRIPTOR_UNSUPPORTED"),
];

/// `hipError_t`, as `hipGetErrorName` of ROCm 6.3 names it.
pub const HIP: &[(u32, &str)] = &[
    (0, "hipSuccess"),
    (1, "hipErrorInvalidValue"),
    (2, "hipErrorOutOfMemory"),
    (3, "hipErrorNotInitialized"),
    (4, "hipErrorDeinitialized"),
    (5, "hipErrorProfilerDisabled"),
    (6, "hipErrorProfilerNotInitialized"),
    (7, "hipErrorProfilerAlreadyStarted"),
    (8, "hipErrorProfilerAlreadyStopped"),
    (9, "hipErrorInvalidConfiguration"),
    (12, "hipErrorInvalidPitchValue"),
    (13, "hipErrorInvalidSymbol"),
    (17, "hipErrorInvalidDevicePointer"),
    (21, "hipErrorInvalidMemcpyDirection"),
    (35, "hipErrorInsufficientDriver"),
    (52, "hipErrorMissingConfiguration"),
    (53, "hipErrorPriorLaunchFailure"),
    (98, "hipErrorInvalidDeviceFunction"),
    (100, "hipErrorNoDevice"),
    (101, "hipErrorInvalidDevice"),
    (200, "hipErrorInvalidImage"),
    (201, "hipErrorInvalidContext"),
    (202, "hipErrorContextAlreadyCurrent"),
    (205, "hipErrorMapFailed"),
    (206, "hipErrorUnmapFailed"),
    (207, "hipErrorArrayIsMapped"),
    (208, "hipErrorAlreadyMapped"),
    (209, "hipErrorNoBinaryForGpu"),
    (210, "hipErrorAlreadyAcquired"),
    (211, "hipErrorNotMapped"),
    (212, "hipErrorNotMappedAsArray"),
    (213, "hipErrorNotMappedAsPointer"),
    (214, "hipErrorECCNotCorrectable"),
    (215, "hipErrorUnsupportedLimit"),
    (216, "hipErrorContextAlreadyInUse"),
    (217, "hipErrorPeerAccessUnsupported"),
    (218, "hipErrorInvalidKernelFile"),
    (219, "hipErrorInvalidGraphicsContext"),
    (300, "hipErrorInvalidSource"),
    (301, "hipErrorFileNotFound"),
    (302, "hipErrorSharedObjectSymbolNotFound"),
    (303, "hipErrorSharedObjectInitFailed"),
    (304, "hipErrorOperatingSystem"),
    (400, "hipErrorInvalidHandle"),
    (401, "hipErrorIllegalState"),
    (500, "hipErrorNotFound"),
    (600, "hipErrorNotReady"),
    (700, "hipErrorIllegalAddress"),
    (701, "hipErrorLaunchOutOfResources"),
    (702, "hipErrorLaunchTimeOut"),
    (704, "hipErrorPeerAccessAlreadyEnabled"),
    (705, "hipErrorPeerAccessNotEnabled"),
    (708, "hipErrorSetOnActiveProcess"),
    (709, "hipErrorContextIsDestroyed"),
    (710, "hipErrorAssert"),
    (712, "hipErrorHostMemoryAlreadyRegistered"),
    (713, "hipErrorHostMemoryNotRegistered"),
    (719, "hipErrorLaunchFailure"),
    (720, "hipErrorCooperativeLaunchTooLarge"),
    (801, "hipErrorNotSupported"),
    (900, "hipErrorStreamCaptureUnsupported"),
    (901, "hipErrorStreamCaptureInvalidated"),
    (902, "hipErrorStreamCaptureMerge"),
    (903, "hipErrorStreamCaptureUnmatched"),
    (904, "hipErrorStreamCaptureUnjoined"),
    (905, "hipErrorStreamCaptureIsolation"),
    (906, "hipErrorStreamCaptureImplicit"),
    (907, "hipErrorCapturedEvent"),
    (908, "hipErrorStreamCaptureWrongThread"),
    (910, "hipErrorGraphExecUpdateFailure"),
    (999, "hipErrorUnknown"),
    (1052, "hipErrorRuntimeMemory"),
    (1053, "hipErrorRuntimeOther"),
];

pub const OLDER_HIP_NAMES: &[(u32, &str)] = &[
    (2, "hipErrorMemoryAllocation"),
    (3, "hipErrorInitializationError"),
    (205, "hipErrorMapBufferObjectFailed"),
    (400, "hipErrorInvalidResourceHandle"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_convert_both_ways() {
        assert_eq!(hsa_name(0x1010), Some("HSA_STATUS_ERROR_INVALID_CODE_OBJECT"));
        assert_eq!(hip_name(209), Some("hipErrorNoBinaryForGpu"));
        assert_eq!(hip_code("HIPERRORMEMORYALLOCATION"), Some(2));
        assert_eq!(hsa_name(0x101f), None);
        assert!(HSA.iter().all(|(code, name)| hsa_code(name) == Some(*code)));
        assert!(HIP.iter().all(|(code, name)| hip_code(name) == Some(*code)));
    }
}
