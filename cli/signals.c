#include "cli/signals.h"

#include "cli/report.h"
#include "support/cleanup.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#define IMPATIENT_COUNT 3

static _Atomic(cellkeep_executor *) watched;
static atomic_int stopping, count;
static atomic_bool patient;
static int bell = -1;

void signals_stop(int number)
{
    if (!stopping || stopping == SIGINT)
        stopping = number;
    eventfd_write(bell, 1);
    cellkeep_executor *executor = watched;
    if (executor)
        cellkeep_executor_cancel(executor);
}

static void on_signal(int number)
{
    int saved = errno;
    /* The supervisor still cleans up. */
    if (!(patient && number == SIGINT) && ++count >= IMPATIENT_COUNT)
        _exit(EXIT_SIGNAL + number);
    signals_stop(number);
    errno = saved;
}

static void do_nothing(int number)
{
    (void)number;
}

void signals_handle(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

void signals_survive_broken_pipes(void)
{
    signals_handle(SIGPIPE, do_nothing);
}

void signals_catch(void)
{
    if (bell < 0)
        bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    signals_handle(SIGINT, on_signal);
    signals_handle(SIGTERM, on_signal);
    /* nohup keeps its meaning. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        signals_handle(SIGHUP, on_signal);
}

void signals_watch(cellkeep_executor *executor)
{
    watched = executor;
}

int signals_stopping(void)
{
    return stopping;
}

int signals_fd(void)
{
    return bell;
}

void signals_forgive_interrupt(void)
{
    eventfd_t rings;
    eventfd_read(bell, &rings);
    atomic_compare_exchange_strong(&stopping, &(int){SIGINT}, 0);
    if (stopping)
        eventfd_write(bell, 1);
}

void signals_be_patient(void)
{
    patient = true;
}
