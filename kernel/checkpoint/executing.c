#include "kernel/checkpoint/executing.h"

#include "kernel/checkpoint/orders.h"
#include "kernel/checkpoint/system.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

static struct region exec_memory[2];

void executing_tidy_up(void)
{
    for (size_t i = 0; i < sizeof exec_memory / sizeof *exec_memory; i++)
        if (exec_memory[i].size) {
            CALL(munmap, exec_memory[i].start, exec_memory[i].size);
            exec_memory[i].size = 0;
        }
}

static void *map_for_exec(size_t number, size_t size, int file)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    if (start == MAP_FAILED)
        return NULL;
    exec_memory[number] = (struct region){(uintptr_t)start, size};
    return start;
}

long executing_run(int file, size_t argument_count)
{
    size_t size = (size_t)CALL(lseek, file, 0L, SEEK_END), count = 0;
    executing_tidy_up();
    char *text = map_for_exec(0, size, file);
    char **words = map_for_exec(1, (size + 2) * sizeof *words, -1);
    if (!text || !words)
        return -ENOMEM;
    for (char *word = text + strlen(text) + 1; word < text + size; word += strlen(word) + 1) {
        words[count++] = word;
        count += count == argument_count;
    }
    const uint64_t default_action[4] = {0};
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
        CALL(rt_sigaction, signal, default_action, NULL, sizeof(uint64_t));
    CALL(rt_sigprocmask, SIG_SETMASK, &(uint64_t){0}, NULL, sizeof(uint64_t));
    long result = CALL(chdir, text);
    return result < 0 ? result : CALL(execve, words[0], words, words + argument_count + 1);
}
