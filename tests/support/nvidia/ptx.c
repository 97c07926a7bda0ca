/* The stand-in's JIT: it interprets a few PTX instructions, so results come from the kernel's real text. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ptx.h"

#define REGISTERS 32
#define IS(name) (strcmp(op, name) == 0)

/* %rN and %rdN are separate banks. */
static uint64_t *reg(uint64_t *registers, const char *name) {
    int wide = name[2] == 'd';
    return &registers[wide * REGISTERS + atoi(name + 2 + wide) % REGISTERS];
}

static uint64_t value(uint64_t *registers, const struct thread *thread, const char *name) {
    if (!strcmp(name, "%ctaid.x")) return thread->block;
    if (!strcmp(name, "%ntid.x")) return thread->block_size;
    if (!strcmp(name, "%tid.x")) return thread->index;
    return name[0] == '%' ? *reg(registers, name) : strtoull(name, NULL, 0);
}

static void *parameter(const char *ptx, const struct thread *thread, const char *wanted) {
    char name[64];
    for (int i = 0; (ptx = strstr(ptx + 1, ".param .")); i++)
        if (sscanf(ptx, ".param %*s %63[a-z_]", name) == 1 && !strcmp(name, wanted))
            return thread->parameters[i];
    abort();
}

CUresult run_thread(const char *ptx, const struct thread *thread) {
    uint64_t registers[2 * REGISTERS] = {0};
    char statement[128];
    for (const char *at = strchr(ptx, '{'); at && sscanf(at + 1, "%127[^;]", statement) == 1;
         at = strchr(at + 1, ';')) {
        const char *word[5];
        for (int i = 0; i < 5; i++) {
            const char *next = strtok(i ? NULL : statement, " \n,[]");
            word[i] = next ? next : "0";
        }
        const char *op = word[0];
        if (IS(".reg")) continue;
        if (IS("ret")) return CUDA_SUCCESS;

        uint64_t *target = reg(registers, word[1]), a = value(registers, thread, word[2]),
                 b = value(registers, thread, word[3]), c = value(registers, thread, word[4]);
        if (IS("ld.param.u64")) *target = *(uint64_t *)parameter(ptx, thread, word[2]);
        else if (IS("ld.param.u32")) *target = *(uint32_t *)parameter(ptx, thread, word[2]);
        else if (IS("mov.u32") || IS("cvta.to.global.u64")) *target = a;
        else if (IS("mad.lo.u32")) *target = (uint32_t)(a * b + c);
        else if (IS("mul.wide.u32")) *target = a * b;
        else if (IS("add.u64")) *target = a + b;
        else if (IS("ld.global.u32") || IS("st.global.u32")) {
            uint64_t offset = (IS("ld.global.u32") ? a : *target) - thread->base;
            if (offset >= thread->size || offset % 4) return CUDA_ERROR_ILLEGAL_ADDRESS;
            uint32_t *cell = (uint32_t *)(thread->memory + offset);
            if (IS("ld.global.u32")) *target = *cell;
            else *cell = a;
        } else break;
    }
    return CUDA_ERROR_INVALID_PTX;
}
