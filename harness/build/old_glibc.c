/* What Rust's standard library expects of a new glibc and 2.17 does not export.
 * No headers are included, because they would describe the build machine's glibc. */

/* Until 2.33 the stat family were inline calls to these, with a structure version. */
enum { STAT_VERSION = 1 };
int __xstat64(int version, const char *path, void *out);
int __lxstat64(int version, const char *path, void *out);
int __fxstat64(int version, int fd, void *out);
int __fxstatat64(int version, int fd, const char *path, void *out, int flags);

int stat64(const char *path, void *out) { return __xstat64(STAT_VERSION, path, out); }
int lstat64(const char *path, void *out) { return __lxstat64(STAT_VERSION, path, out); }
int fstat64(int fd, void *out) { return __fxstat64(STAT_VERSION, fd, out); }
int fstatat64(int fd, const char *path, void *out, int flags) {
    return __fxstatat64(STAT_VERSION, fd, path, out, flags);
}
int stat(const char *, void *) __attribute__((alias("stat64")));
int lstat(const char *, void *) __attribute__((alias("lstat64")));
int fstat(int, void *) __attribute__((alias("fstat64")));
int fstatat(int, const char *, void *, int) __attribute__((alias("fstatat64")));

/* These come from libc_nonshared.a, which the stand-ins do not have. */
extern void *__dso_handle;
int __cxa_atexit(void *handler, void *argument, void *dso);
int __register_atfork(void *prepare, void *parent, void *child, void *dso);

int atexit(void *handler) { return __cxa_atexit(handler, 0, __dso_handle); }
int pthread_atfork(void *prepare, void *parent, void *child) {
    return __register_atfork(prepare, parent, child, __dso_handle);
}

/* From 2.34 the start files leave the constructors to glibc; before, glibc left them to us. */
typedef void (*Constructor)(int argc, char **argv, char **envp);
extern Constructor __init_array_start[], __init_array_end[];

static void run_constructors(int argc, char **argv, char **envp) {
    for (Constructor *next = __init_array_start; next != __init_array_end; next++)
        (*next)(argc, argv, envp);
}

int __real___libc_start_main(void *entry, int argc, char **argv, Constructor init, void *fini,
                             void *loader_fini, void *stack_end);
int __wrap___libc_start_main(void *entry, int argc, char **argv, Constructor init, void *fini,
                             void *loader_fini, void *stack_end) {
    (void)init;
    return __real___libc_start_main(entry, argc, argv, run_constructors, fini, loader_fini,
                                    stack_end);
}

/* The guests abort on a panic, so nothing unwinds and a Rust backtrace is empty. */
enum { END_OF_STACK = 5 };
int _Unwind_Backtrace(void) { return END_OF_STACK; }

#define NEVER_CALLED(name) void _Unwind_##name(void) { __builtin_trap(); }
NEVER_CALLED(FindEnclosingFunction)
NEVER_CALLED(GetCFA)
NEVER_CALLED(GetDataRelBase)
NEVER_CALLED(GetIP)
NEVER_CALLED(GetIPInfo)
NEVER_CALLED(GetLanguageSpecificData)
NEVER_CALLED(GetRegionStart)
NEVER_CALLED(GetTextRelBase)
NEVER_CALLED(Resume)
NEVER_CALLED(SetGR)
NEVER_CALLED(SetIP)
