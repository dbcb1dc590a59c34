// Starts the HSA runtime. It declares the function itself, so that it builds without ROCm's headers.
#include <dlfcn.h>

int main(void) {
    void *runtime = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
    return runtime ? ((int (*)(void))dlsym(runtime, "hsa_init"))() != 0 : 1;
}
