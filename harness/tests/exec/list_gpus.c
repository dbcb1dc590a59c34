/* Prints the name of each GPU. It declares what it needs, so that no ROCm header is required. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

enum { AGENT_INFO_NAME = 0, AGENT_INFO_DEVICE = 17, DEVICE_TYPE_GPU = 1 };

typedef int (*Visitor)(uint64_t agent, void *runtime);

static int print_if_gpu(uint64_t agent, void *runtime) {
    int (*get_info)(uint64_t, int, void *) = dlsym(runtime, "hsa_agent_get_info");
    char name[64];
    int type;
    if (get_info(agent, AGENT_INFO_DEVICE, &type) || get_info(agent, AGENT_INFO_NAME, name))
        return 1;
    if (type == DEVICE_TYPE_GPU) puts(name);
    return 0;
}

int main(void) {
    void *runtime = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
    if (!runtime) return 1;
    int (*init)(void) = dlsym(runtime, "hsa_init");
    int (*iterate_agents)(Visitor, void *) = dlsym(runtime, "hsa_iterate_agents");
    return init() || iterate_agents(print_if_gpu, runtime);
}
