//! The limits of this process.

/// `None` if the resource is unlimited.
pub fn of(resource: libc::__rlimit_resource_t) -> Option<u64> {
    let mut found = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `found` is a place to write to.
    unsafe { libc::getrlimit(resource, &mut found) };
    (found.rlim_cur != libc::RLIM_INFINITY).then_some(found.rlim_cur)
}
