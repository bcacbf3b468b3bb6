/* A program that turns itself into the parked processes of an image, which it reads from its
 * standard input. It has no libc, since the image brings one. It fails with errno as its status. */
#include "kernel/checkpoint/image_orders.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define ASIDE (LOADER_START + LOADER_SIZE / 2)
#define END_OF_MEMORY 0x7ffffffff000

#define CALL(name, ...) call(SYS_##name, (const long[6]){__VA_ARGS__})

/* The stack that Linux gave it may lie where the image's does. */
__asm__(".pushsection .bss\n"
        ".balign 16\n"
        ".skip 65536\n"
        "top_of_stack:\n"
        ".popsection\n"
        ".globl _start\n"
        "_start: mov %rsp, %rdi\n"
        "lea top_of_stack(%rip), %rsp\n"
        "call load");

static long call(long number, const long values[6])
{
    register long fourth __asm__("r10") = values[3];
    register long fifth __asm__("r8") = values[4];
    register long sixth __asm__("r9") = values[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(values[0]), "S"(values[1]), "d"(values[2]), "r"(fourth), "r"(fifth),
                       "r"(sixth)
                     : "rcx", "r11", "memory");
    if (number < 0)
        __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(-number));
    return number;
}

static void read_into(long start, long size)
{
    for (long count; size > 0; start += count, size -= count)
        if (!(count = CALL(read, 0, start, size)))
            CALL(exit_group, ENODATA);
}

/* `arguments` has their count, and then the arguments, the environment and the auxiliary vector. */
static long find_vdso(const long *arguments)
{
    const long *word = arguments + arguments[0] + 2;
    while (*word++)
        continue;
    while (*word && *word != AT_SYSINFO_EHDR)
        word += 2;
    return word[1];
}

static void move(long from, long size, long to)
{
    CALL(mremap, from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

static void map(const struct image_order *order)
{
    static char path[PATH_MAX + 1];
    if (order->path_size > PATH_MAX)
        CALL(exit_group, ENAMETOOLONG);
    read_into((long)path, order->path_size);
    long file = order->path_size ? CALL(open, (long)path, O_RDONLY) : -1;
    CALL(mmap, order->start, order->size, PROT_NONE, order->value | MAP_FIXED, file, order->offset);
    if (file >= 0)
        CALL(close, file);
}

static void enter(const struct image_order *order)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the image's own code is there by now
    ((void (*)(int))order->start)((int)order->value);
}

static void carry_out(const struct image_order *order, long vdso)
{
    switch (order->kind) {
    case IMAGE_SET_ASIDE:
        move(vdso + order->start, order->size, ASIDE + order->start);
        break;
    case IMAGE_CLEAR:
        CALL(munmap, 0, LOADER_START);
        CALL(munmap, LOADER_START + LOADER_SIZE, END_OF_MEMORY - LOADER_START - LOADER_SIZE);
        break;
    case IMAGE_PUT_BACK:
        move(ASIDE + order->start, order->size, order->value);
        break;
    case IMAGE_UNMAP:
        CALL(munmap, order->start, order->size);
        break;
    case IMAGE_MAP:
        map(order);
        break;
    case IMAGE_SHARE:
        CALL(mmap, order->start, order->size, order->value, MAP_PRIVATE | MAP_FIXED, 1,
             order->offset);
        break;
    case IMAGE_PROTECT:
        CALL(mprotect, order->start, order->size, order->value);
        break;
    case IMAGE_ADVISE:
        CALL(madvise, order->start, order->size, order->value);
        break;
    case IMAGE_FILL:
        read_into(order->start, order->size);
        break;
    case IMAGE_ENTER_COPY:
        if (CALL(clone, CLONE_PARENT | SIGCHLD) == 0)
            enter(order);
        break;
    case IMAGE_ENTER:
        enter(order);
        break;
    default:
        CALL(exit_group, EINVAL);
    }
}

__attribute__((used)) static void load(const long *arguments)
{
    static struct image_order order;
    long vdso = find_vdso(arguments);
    for (;;) {
        read_into((long)&order, sizeof order);
        carry_out(&order, vdso);
    }
}
