/* An HSA runtime whose hsa_init does what real ones will not do on demand. */
#include <stdlib.h>
#include <string.h>

int hsa_init(void) {
    const char *fault = getenv("FAULT");
    if (strcmp(fault, "segv") == 0) return *(volatile int *)0;
    if (strcmp(fault, "heap") == 0) {
        /* glibc aborts inside free, where a handler must not allocate. */
        char *volatile block = malloc(4096);
        char *volatile next = malloc(4096);
        free(block);
        free(block);
        return *next;
    }
    return (int)strtol(fault, NULL, 0);
}
