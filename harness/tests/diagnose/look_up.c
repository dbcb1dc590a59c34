/* look_up RUNTIME OBJECT NAME: loads the object and asks for one symbol, as a user's program would. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { AGENT_INFO_DEVICE = 17, DEVICE_TYPE_GPU = 1, PROFILE_BASE = 0, ROUNDING_DEFAULT = 0 };
typedef uint64_t handle;

static void *runtime;
static handle gpu;

/* Every argument is a pointer or a number, so one signature serves all the calls. */
static void call(const char *name, handle a, handle b, handle c, handle d, handle e) {
    int (*function)(handle, handle, handle, handle, handle) = dlsym(runtime, name);
    int status = function(a, b, c, d, e);
    if (status != 0) {
        printf("%s returned %d\n", name, status);
        exit(1);
    }
}

static int keep_gpu(handle agent, void *unused) {
    int type;
    call("hsa_agent_get_info", agent, AGENT_INFO_DEVICE, (handle)&type, 0, 0);
    if (type == DEVICE_TYPE_GPU) gpu = agent;
    return 0;
}

int main(int count, char **args) {
    handle reader, executable, symbol;
    runtime = dlopen(args[1], RTLD_NOW);
    call("hsa_init", 0, 0, 0, 0, 0);
    call("hsa_iterate_agents", (handle)keep_gpu, 0, 0, 0, 0);
    call("hsa_code_object_reader_create_from_file", open(args[2], O_RDONLY), (handle)&reader, 0, 0, 0);
    call("hsa_executable_create_alt", PROFILE_BASE, ROUNDING_DEFAULT, 0, (handle)&executable, 0);
    call("hsa_executable_load_agent_code_object", executable, gpu, reader, 0, 0);
    call("hsa_executable_freeze", executable, 0, 0, 0, 0);
    call("hsa_executable_get_symbol_by_name", executable, (handle)args[3], (handle)&gpu, (handle)&symbol, 0);
    return 0;
}
