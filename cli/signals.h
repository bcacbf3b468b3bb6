/* Ctrl-C and its kin cancel the work under way, so that the verb can wind up in order. */
#pragma once

#include "cellkeep.h"

/* Of the calls that it interrupts, only waits such as poll() fail. */
void signals_handle(int number, void (*handler)(int));
/* Makes a write to a closed pipe an error, here but not in children. */
void signals_survive_broken_pipes(void);
/* Catches SIGINT, SIGTERM and SIGHUP. The third to come ends the process at once. */
void signals_catch(void);
/* Sets the executor that a signal cancels. Set NULL before freeing it. */
void signals_watch(cellkeep_executor *executor);

/* The signal that asked the process to stop, or 0. */
int signals_stopping(void);
/* Readable while signals_stopping() is true. */
int signals_fd(void);
/* Acts as if the signal had been caught. */
void signals_stop(int number);
/* For a verb that goes on after Ctrl-C. */
void signals_forgive_interrupt(void);
/* Lets Ctrl-C come any number of times. */
void signals_be_patient(void);
