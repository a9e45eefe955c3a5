/* TensorFlow 1.14 to 2.2 link the CUDA runtime statically. Preloaded, this overwrites the start of
 * each of that copy's functions with a jump to the stand-in's. x86-64 only. */
#define _GNU_SOURCE
#include <link.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stand_in.h"

struct jump { size_t offset; void *target; };
/* Written by build.py: LIBRARY, the file's name, and the array `jumps`. */
#include "jumps.h"

static bool done;

static void write_jump(unsigned char *code, void *target) {
    unsigned char jump[] = {0x49, 0xbb, [10] = 0x41, 0xff, 0xe3}; /* mov r11, target; jmp r11 */
    memcpy(jump + 2, &target, sizeof target);
    unsigned char *page = code - (uintptr_t)code % getpagesize();
    size_t length = code + sizeof jump - page;
    if (mprotect(page, length, PROT_READ | PROT_WRITE | PROT_EXEC)) abort();
    memcpy(code, jump, sizeof jump);
}

static int redirect(struct dl_phdr_info *library, size_t size, void *unused) {
    if (strcmp(basename(library->dlpi_name), LIBRARY)) return 0;
    for (size_t i = 0; i < sizeof jumps / sizeof *jumps; i++)
        write_jump((unsigned char *)library->dlpi_addr + jumps[i].offset, jumps[i].target);
    return done = true;
}

/* Every library calls this profiling hook before its constructors, which register the kernels. */
void __gmon_start__(void) {
    if (!done) dl_iterate_phdr(redirect, NULL);
}
