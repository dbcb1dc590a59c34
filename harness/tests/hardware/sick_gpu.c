/* Preloaded above the virtual driver, for troubles that only real hardware has.
 *
 * With WEDGES_GPU set, the process leaves its GPU deaf to the doorbells of all later ones.
 * With ABORTS_AT_SHUTDOWN set, it dies when hsa_shut_down takes leave of the driver.
 * With MEMORY_IS_TAKEN set, it gets no video memory.
 * With ABORTS_WITH set, it says that and aborts, as the runtime does on a driver's event.
 * With CANNOT_DUMP_CORE set, the driver leaves core dumps to the runtime, which fails at them.
 * With LOGS_REFUSED_QUEUES set, the kernel log says why the driver refused a queue.
 * With IS_IN_RESET set, its first two tries to open /dev/kfd fail. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CREATE_QUEUE = 0x4b02, ALLOCATE = 0x4b16, RUNTIME_ENABLE = 0x4b25 };
enum { UNWATCHED_DOORBELLS = 4096, VIDEO_MEMORY = 1 };
struct allocate { uint64_t address, size, handle, offset; uint32_t gpu, flags; };
struct create_queue { uint64_t ring, write_pointer, read_pointer, doorbell_offset; };
struct runtime_enable { uint64_t debug_state; uint32_t is_enabled, capabilities; };

static int is_wedged;

static void append(const char *file, const char *text) {
    FILE *out = fopen(file, "a");
    fputs(text, out);
    fclose(out);
}

__attribute__((constructor)) static void start(void) {
    char marker[4096];
    snprintf(marker, sizeof marker, ROOT "/wedged-%s", getenv("ROCR_VISIBLE_DEVICES"));
    is_wedged = access(marker, F_OK) == 0;
    if (getenv("WEDGES_GPU")) {
        append(marker, "");
        append(ROOT "/dev/kmsg", "3,2,2,-;amdgpu: GPU reset begin!\n6,3,3,-;usb 1-1: new device\n");
    }
}

int open64(const char *path, int flags, int mode) {
    static int tries;
    if (getenv("IS_IN_RESET") && !strcmp(path, ROOT "/dev/kfd") && tries++ < 2)
        return errno = EINVAL, -1;
    int (*next)(const char *, int, int) = dlsym(RTLD_NEXT, "open64");
    return next(path, flags, mode);
}

int ioctl(int fd, unsigned long code, void *args) {
    int (*driver)(int, unsigned long, void *) = dlsym(RTLD_NEXT, "ioctl");
    uint16_t request = code;
    if (request == RUNTIME_ENABLE && getenv("ABORTS_AT_SHUTDOWN")
        && !((struct runtime_enable *)args)->is_enabled) {
        append(ROOT "/dev/kmsg", "3,2,2,-;kfd: failed to resume IOMMU\n SUBSYSTEM=kfd;\n");
        abort();
    }
    if (request == ALLOCATE && getenv("MEMORY_IS_TAKEN")
        && ((struct allocate *)args)->flags & VIDEO_MEMORY)
        return errno = ENOMEM, -1;
    if (request == CREATE_QUEUE && getenv("ABORTS_WITH")) {
        fprintf(stderr, "%s\n", getenv("ABORTS_WITH"));
        abort();
    }
    int result = driver(fd, code, args);
    if (request == CREATE_QUEUE && is_wedged)
        ((struct create_queue *)args)->doorbell_offset += UNWATCHED_DOORBELLS;
    if (request == RUNTIME_ENABLE && getenv("CANNOT_DUMP_CORE"))
        ((struct runtime_enable *)args)->capabilities = 0;
    if (request == CREATE_QUEUE && result != 0 && getenv("LOGS_REFUSED_QUEUES"))
        append(ROOT "/dev/kmsg",
               "7,2,2,-;amdgpu: queue cwsr size 0x2a9000 not sufficient for node cwsr size 0x3a9000\n");
    return result;
}
