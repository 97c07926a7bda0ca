/* A stand-in CUDA driver. cuda.h checks its signatures and gives its symbols their _v2 names.
 * It is stricter than the real one: a second live context is an error.
 *
 *   STAND_IN_GPUS=N         how many devices; default 1
 *   STAND_IN_CAPABILITY=N   their compute capability, as 10 * major + minor; default 90
 *   STAND_IN_CUDA_VERSION=N the driver's, as 1000 * major + 10 * minor; default 12040
 *   STAND_IN_FAULT=CALL:HOW HOW is a CUresult, or hang, crash, kill, chatter, skip (succeed, do nothing),
 *                           or work (succeed after a second of CPU time)
 *   STAND_IN_FAULT_GPU=N    only on this device
 *   STAND_IN_FAULT_ONCE=F   only until the file F exists, which the fault creates
 *   STAND_IN_FAULT_SECONDS=N  with that, until F is N seconds old
 *   STAND_IN_FAULT_THEN=CALL:HOW  with that, the fault from then on
 *   STAND_IN_FAULT_EVERY=N  only in the first of every N processes that would meet the fault on a GPU
 *   STAND_IN_FAULT_COUNTS=D with that, the directory in which they are counted
 *   STAND_IN_TRACE=F        append "PID DEVICE CALL" for each call
 *
 * physical.h lists two more.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "physical.h"
#include "ptx.h"

/* Handles and addresses need all 64 bits, so that a truncated argument is noticed. */
#define CONTEXT ((CUcontext)0x7a0000000100)
#define MODULE ((CUmodule)0x7b0000000200)
#define FUNCTION ((CUfunction)0x7c0000000300)
#define BASE 0x7d0000000400ULL
#define FIRST_HANDLE 50 /* a CUdevice need not be its ordinal */

static int initialised, ordinal = -1, retained, current;
static char *memory, *ptx;
static size_t allocated;
static run_thread_fn *run_thread;

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

static int is_over(const char *once) {
    struct stat file;
    return once && !stat(once, &file) && time(NULL) - file.st_mtime >= setting("STAND_IN_FAULT_SECONDS", -1);
}

/* Each process appends one byte to the GPU's file, and the offset is its place in the count. */
static int is_this_turn(void) {
    static off_t places[256];
    int every = setting("STAND_IN_FAULT_EVERY", 1);
    if (every == 1) return 1;
    int device = ordinal;
    if (device < 0) /* a call such as cuInit counts against the first faulty GPU */
        for (device = 0; device + 1 < setting("STAND_IN_GPUS", 1) && is_spared(device);) device++;
    if (!places[device]) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%d", getenv("STAND_IN_FAULT_COUNTS"), physical(device));
        mode_t mask = umask(0); /* the next container may be another user */
        int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
        umask(mask);
        if (file < 0 || write(file, ".", 1) != 1) perror(path), abort();
        places[device] = lseek(file, 0, SEEK_CUR);
        close(file);
    }
    return places[device] % every == 1;
}

/* The result to return at once, or -1 to carry on. */
static int enter(const char *call) {
    const char *trace = getenv("STAND_IN_TRACE"), *fault = getenv("STAND_IN_FAULT");
    const char *once = getenv("STAND_IN_FAULT_ONCE");
    FILE *log = trace ? fopen(trace, "a") : NULL;
    if (log) fprintf(log, "%d %d %s\n", getpid(), ordinal, call), fclose(log);

    if (is_over(once)) fault = getenv("STAND_IN_FAULT_THEN");
    size_t length = strlen(call);
    if (!fault || strncmp(fault, call, length) || fault[length] != ':') return -1;
    if (setting("STAND_IN_FAULT_GPU", ordinal) != ordinal) return -1;
    if (is_spared(ordinal) || !is_this_turn()) return -1;
    if (once) close(open(once, O_CREAT | O_EXCL, 0600));
    const char *how = fault + length + 1;
    if (!strcmp(how, "hang")) for (;;) pause();
    if (!strcmp(how, "crash")) setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), raise(SIGSEGV);
    if (!strcmp(how, "work"))
        for (clock_t start = clock();;)
            if (clock() - start > CLOCKS_PER_SEC) return -1;
    if (!strcmp(how, "kill")) raise(SIGKILL);
    if (!strcmp(how, "chatter")) return puts("chatter"), fflush(stdout), -1;
    return !strcmp(how, "skip") ? CUDA_SUCCESS : atoi(how);
}

#define REQUIRE(condition, error) if (!(condition)) return CUDA_ERROR_##error
#define ENTER(condition, error) int injected = enter(__func__); if (injected >= 0) return injected; \
    REQUIRE(condition, error)

CUresult cuInit(unsigned flags) {
    ENTER(flags == 0, INVALID_VALUE);
    initialised = 1;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int *version) {
    ENTER(version, INVALID_VALUE);
    *version = setting("STAND_IN_CUDA_VERSION", 12040);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    ENTER(initialised, NOT_INITIALIZED);
    *count = setting("STAND_IN_GPUS", 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int wanted) {
    ordinal = wanted;
    ENTER(wanted >= 0 && wanted < setting("STAND_IN_GPUS", 1), INVALID_DEVICE);
    *device = FIRST_HANDLE + wanted;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    ENTER(device == FIRST_HANDLE + ordinal, INVALID_DEVICE);
    snprintf(name, length, getenv("STAND_IN_MIG_INSTANCES") ? "Stand-in GPU MIG 1g.10gb" : "Stand-in GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER(device == FIRST_HANDLE + ordinal, INVALID_DEVICE);
    int capability = setting("STAND_IN_CAPABILITY", 90);
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = capability / 10;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *value = capability % 10;
    else return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

/* cuda.h renames this to _v2, and NVIDIA's library exports both. */
#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    ENTER(device == FIRST_HANDLE + ordinal, INVALID_DEVICE);
    *uuid = (CUuuid){{0x57, 0xa4, 0xd1, 0x00, 0x01, 0x02, 0x43, 0x04, 0x85, 0x06, [15] = physical(ordinal)}};
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *address, int length, CUdevice device) {
    ENTER(device == FIRST_HANDLE + ordinal, INVALID_DEVICE);
    snprintf(address, length, "0000:%02X:00.0", FIRST_BUS + physical(ordinal));
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    ENTER(device == FIRST_HANDLE + ordinal, INVALID_DEVICE);
    *bytes = 16ULL << 30;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER(device == FIRST_HANDLE + ordinal, INVALID_DEVICE);
    REQUIRE(!retained, ILLEGAL_STATE);
    retained = 1;
    *context = CONTEXT;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    ENTER(retained && device == FIRST_HANDLE + ordinal, INVALID_CONTEXT);
    free(memory), free(ptx);
    memory = ptx = NULL;
    allocated = retained = current = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    ENTER(retained && context == CONTEXT, INVALID_CONTEXT);
    current = 1;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    ENTER(current, INVALID_CONTEXT);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    ENTER(current, INVALID_CONTEXT);
    memory = calloc(1, allocated = size);
    *address = BASE;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    ENTER(allocated && address == BASE, INVALID_VALUE);
    allocated = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t size) {
    ENTER(target == BASE && size <= allocated, INVALID_VALUE);
    memcpy(memory, source, size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t size) {
    ENTER(source == BASE && size <= allocated, INVALID_VALUE);
    memcpy(target, memory, size);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER(current, INVALID_CONTEXT);
    void *jit = dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_NOW);
    REQUIRE(jit, JIT_COMPILER_NOT_FOUND);
    run_thread = dlsym(jit, "run_thread");
    ptx = strdup(image);
    *module = MODULE;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER(ptx && module == MODULE, INVALID_HANDLE);
    char entry[128];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    REQUIRE(strstr(ptx, entry), NOT_FOUND);
    *function = FUNCTION;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    ENTER(ptx && function == FUNCTION, INVALID_HANDLE);
    REQUIRE(grid_y * grid_z * block_y * block_z == 1 && block_x <= 1024, INVALID_VALUE);
    REQUIRE(parameters && !shared_bytes && !stream && !extra, INVALID_VALUE);
    for (unsigned i = 0; i < grid_x * block_x; i++) {
        struct thread thread = {i / block_x, block_x, i % block_x, parameters, BASE, allocated, memory};
        CUresult result = run_thread(ptx, &thread);
        if (result) return result;
    }
    return CUDA_SUCCESS;
}
