/* For x86-64 with glibc; threads_unproved.c stands in elsewhere. */
#include "kernel/checkpoint/threads.h"

#include "kernel/checkpoint/checkpoint.h"
#include "kernel/checkpoint/held_locks.h"
#include "kernel/checkpoint/seal.h"
#include "kernel/checkpoint/system.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <ucontext.h>

/* glibc's own signal for set*id(), which no library can block through glibc. */
#define STOP_SIGNAL 33
#define SA_RESTORER 0x04000000
/* Where glibc keeps a thread's id, from its thread pointer. checkpoint_prepare checks it. */
#define ID_OFFSET 0x2d0
#define RSEQ_SIGNATURE 0x53053053
#define RSEQ_LEAST_SIZE 32
#define ARCH_SET_THREAD_POINTER 0x1002
#define ARCH_SHADOW_STACK_STATUS 0x5005
#define MILLISECOND 1000000L
#define SECOND 1000000000L
#define SIGNAL_AGAIN_AFTER (5 * MILLISECOND)
#define STOP_PATIENCE (2 * SECOND)

extern const char *gnu_get_libc_version(void) __attribute__((weak));
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));

/* What Linux knows of a thread besides its registers. It lives on that thread's stack. */
struct thread {
    struct thread *next;
    ucontext_t *context;
    char *storage;
    int *cleared_at_exit;
    void *robust_list;
    size_t robust_size;
    cpu_set_t processors;
    char name[16];
    int niceness;
    int error;
    bool has_old_id;
    bool is_named_by_a_lock;
};

struct signal_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    unsigned long mask;
};

static struct thread main_thread;
/* How it rounds, and what it does with tiny numbers. The others have that in their signal frames.
 */
static struct {
    uint32_t vector;
    uint16_t scalar;
} arithmetic;
static _Atomic(struct thread *) stopped;
static atomic_int stopped_count, arriving;
static struct signal_action usual_action;

/* Each stop has two steps of release: one, sealed, for all but `kept_back`; then one for all. The
 * counts only grow, so a thread that is slow to wake cannot miss its release. */
static atomic_int release_step, final_step;
static const uintptr_t *kept_back;
static size_t kept_back_count;
static int64_t held_until;
/* Stopped threads are to end, and leave their stacks for new ones to take over. */
static atomic_bool are_replaced;

__asm__(".pushsection .text\n"
        "return_from_signal: mov $15, %eax\n"
        "syscall\n"
        ".popsection");
__attribute__((visibility("hidden"))) void return_from_signal(void);

static int64_t now(void)
{
    struct timespec time = {0};
    CALL(clock_gettime, CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* Waits while `word` holds `seen`. False once `deadline`, unless 0, has passed. */
static bool await_change(atomic_int *word, int seen, int64_t deadline)
{
    struct timespec time = {deadline / SECOND, deadline % SECOND};
    return CALL(futex, word, FUTEX_WAIT_BITSET_PRIVATE, seen, deadline ? &time : NULL, NULL,
                FUTEX_BITSET_MATCH_ANY) != -ETIMEDOUT;
}

static void announce_change(atomic_int *word)
{
    CALL(futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static int *id_of(const struct thread *thread)
{
    return (int *)(thread->storage + ID_OFFSET);
}

static void note_own_state(struct thread *self)
{
    self->storage = __builtin_thread_pointer();
    CALL(prctl, PR_GET_TID_ADDRESS, &self->cleared_at_exit);
    CALL(get_robust_list, 0, &self->robust_list, &self->robust_size);
}

/* A thread that holds a lock under its old id goes on under that id, as far as glibc knows. */
static void take_own_state(const struct thread *self)
{
    int id = (int)CALL(set_tid_address, self->cleared_at_exit);
    if (!self->is_named_by_a_lock)
        *id_of(self) = id;
    CALL(set_robust_list, self->robust_list, self->robust_size);
}

bool checkpoint_prepare(void)
{
    uint64_t shadow_stack = 0;
    CALL(arch_prctl, ARCH_SHADOW_STACK_STATUS, &shadow_stack);
    note_own_state(&main_thread);
    return gnu_get_libc_version && !shadow_stack && main_thread.cleared_at_exit &&
           *id_of(&main_thread) == CALL(gettid);
}

static bool is_kept_back(const struct thread *self)
{
    for (size_t i = 0; i < kept_back_count; i++)
        if (kept_back[i] == (uintptr_t)self->storage)
            return true;
    return false;
}

static void await_release(const struct thread *self, int final, int64_t deadline)
{
    for (int step; (step = release_step) < final;) {
        if (step == final - 1 && !is_kept_back(self)) {
            if (!seal_this_thread())
                CALL(exit_group, 1);
            return;
        }
        /* It has to stop again, along with those that are sealed. */
        if (step == final - 1)
            CALL(rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){1ULL << (STOP_SIGNAL - 1)}, NULL,
                 sizeof(uint64_t));
        if (!await_change(&release_step, step, deadline))
            return;
    }
}

/* Without waking those that wait to join it, or giving up its locks. */
static void end_unnoticed(const struct thread *self)
{
    CALL(set_tid_address, NULL);
    CALL(set_robust_list, NULL, self->robust_size);
    CALL(exit, 0);
}

static void stop_here(int signal, siginfo_t *info, void *context)
{
    if (info->si_code != SI_QUEUE) {
        usual_action.handler(signal, info, context);
        return;
    }
    struct thread self = {.context = context, .error = errno};
    arriving++;
    int final = final_step;
    if (release_step < final) {
        note_own_state(&self);
        CALL(prctl, PR_GET_NAME, self.name);
        CALL(sched_getaffinity, 0, sizeof self.processors, &self.processors);
        self.niceness = NZERO - (int)CALL(getpriority, PRIO_PROCESS, 0);
        self.has_old_id = *id_of(&self) != CALL(gettid);
        self.next = atomic_exchange(&stopped, &self);
        stopped_count++;
    }
    arriving--;
    announce_change(&stopped_count);
    await_release(&self, final, 0);
    if (are_replaced)
        end_unnoticed(&self);
    errno = self.error;
}

static void send_stop(int id, int listing, void *process)
{
    (void)listing;
    siginfo_t info = {.si_signo = STOP_SIGNAL, .si_code = SI_QUEUE};
    if (id != *(int *)process)
        CALL(rt_tgsigqueueinfo, *(int *)process, id, STOP_SIGNAL, &info);
}

/* The folder's links are ".", "..", and one a thread. Unlike a listing, that count is exact. */
static long count_other_threads(void)
{
    struct statx status = {0};
    long result = CALL(statx, AT_FDCWD, "/proc/self/task", 0, STATX_NLINK, &status);
    return result < 0 ? result : (long)status.stx_nlink - 3;
}

static void set_action(const struct signal_action *action, struct signal_action *previous)
{
    CALL(rt_sigaction, STOP_SIGNAL, action, previous, sizeof action->mask);
}

/* Threads may begin and end meanwhile, so it goes on until all that there are have stopped. */
static long signal_until_stopped(long count)
{
    int process = (int)CALL(getpid);
    for (int64_t give_up = now() + STOP_PATIENCE; now() < give_up;) {
        long result = for_each_number("/proc/self/task", send_stop, &process);
        if (result < 0)
            return result;
        int64_t again = now() + SIGNAL_AGAIN_AFTER;
        int seen;
        while ((seen = stopped_count) < count && await_change(&stopped_count, seen, again))
            continue;
        if ((count = count_other_threads()) == seen)
            return 0;
    }
    return -ETIMEDOUT;
}

long threads_stop(void)
{
    while (arriving)
        CALL(sched_yield);
    stopped = NULL;
    stopped_count = 0;
    long count = count_other_threads();
    if (count <= 0)
        return count;
    final_step += 2;
    set_action(&(struct signal_action){stop_here,
                                       SA_SIGINFO | SA_RESTART | SA_ONSTACK | SA_RESTORER,
                                       return_from_signal, ~0UL},
               &usual_action);
    long result = signal_until_stopped(count);
    /* Ignoring a signal discards those that are still queued. */
    set_action(&(struct signal_action){.handler = as_pointer((uintptr_t)SIG_IGN)}, NULL);
    set_action(&usual_action, NULL);
    if (result < 0)
        checkpoint_release_threads();
    return result;
}

void checkpoint_release_threads_sealed(const uintptr_t *listed, size_t count)
{
    kept_back = listed;
    kept_back_count = count;
    release_step = final_step - 1;
    announce_change(&release_step);
}

void checkpoint_release_threads(void)
{
    if (atomic_exchange(&release_step, final_step) != final_step)
        announce_change(&release_step);
}

static void note_lock_owner(int id)
{
    for (struct thread *each = &main_thread; each; each = each->next)
        each->is_named_by_a_lock |= *id_of(each) == id;
}

void threads_find_locks(struct region region)
{
    int lowest = INT_MAX, highest = 0;
    main_thread.next = stopped;
    for (const struct thread *each = &main_thread; each; each = each->next) {
        lowest = *id_of(each) < lowest ? *id_of(each) : lowest;
        highest = *id_of(each) > highest ? *id_of(each) : highest;
    }
    find_held_locks(region, lowest, highest, note_lock_owner);
}

static void register_rseq(const struct thread *self)
{
    if (&__rseq_size && __rseq_size)
        CALL(rseq, self->storage + __rseq_offset,
             __rseq_size > RSEQ_LEAST_SIZE ? __rseq_size : RSEQ_LEAST_SIZE, 0, RSEQ_SIGNATURE);
}

void threads_note_main(void)
{
    __asm__ volatile("stmxcsr %0\nfnstcw %1" : "=m"(arithmetic.vector), "=m"(arithmetic.scalar));
}

void threads_adopt_main(void)
{
    __asm__ volatile("ldmxcsr %0\nfldcw %1" ::"m"(arithmetic.vector), "m"(arithmetic.scalar));
    /* Until this is done there is no errno to be read. */
    syscall(SYS_arch_prctl, ARCH_SET_THREAD_POINTER, main_thread.storage);
    register_rseq(&main_thread);
}

static int take_over(void *data)
{
    const struct thread *self = data;
    int final = final_step;
    take_own_state(self);
    CALL(prctl, PR_SET_NAME, self->name);
    CALL(sched_setaffinity, 0, sizeof self->processors, &self->processors);
    CALL(setpriority, PRIO_PROCESS, 0, self->niceness);
    register_rseq(self);
    arriving--;
    announce_change(&arriving);
    await_release(self, final, held_until);
    errno = self->error;
    __asm__ volatile("mov %0, %%rsp\n"
                     "jmp return_from_signal" ::"r"(self->context)
                     : "memory");
    __builtin_unreachable();
}

static long start_stopped_threads(void)
{
    arriving = 0;
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                CLONE_SETTLS;
    for (struct thread *each = stopped, *next; each; each = next) {
        next = each->next;
        arriving++;
        /* The stack below its record was only the handler's. */
        if (clone(take_over, each, flags, each, NULL, each->storage, NULL) < 0)
            return -errno;
    }
    for (int seen; (seen = arriving);)
        await_change(&arriving, seen, 0);
    return 0;
}

long threads_restart(long milliseconds)
{
    take_own_state(&main_thread);
    /* It is lost on the way through a process that only borrowed the memory. */
    register_rseq(&main_thread);
    main_thread.is_named_by_a_lock = false;
    held_until = milliseconds ? now() + milliseconds * MILLISECOND : 0;
    return start_stopped_threads();
}

/* A seal cannot be taken off, but it stays behind when a new thread takes over. */
bool checkpoint_unseal_threads(void)
{
    if (threads_stop() < 0)
        return false;
    are_replaced = true;
    checkpoint_release_threads();
    while (count_other_threads() > 0)
        CALL(sched_yield);
    are_replaced = false;
    for (struct thread *each = stopped; each; each = each->next)
        each->is_named_by_a_lock = each->has_old_id;
    final_step += 2;
    uint64_t all = ~0ULL, mask;
    CALL(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    long result = start_stopped_threads();
    CALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return result == 0;
}
