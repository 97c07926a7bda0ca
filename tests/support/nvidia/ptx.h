#include <cuda.h>

/* One thread of a launch, and the only memory that it may touch. */
struct thread {
    unsigned block, block_size, index;
    void **parameters;
    CUdeviceptr base;
    size_t size;
    char *memory;
};

typedef CUresult run_thread_fn(const char *ptx, const struct thread *thread);
