/* A call of the library's own Python in a kernel, with a stream to it, as a step of any operation.
 * To the kernel it is a block outside the history: a checkpoint follows it, and a crash in it
 * restores. */
#pragma once

#include "executors/core/executor.h"

/* CELLKEEP_UNSUPPORTED unless blocks run in a Python kernel. `what` is plural, as "values". */
cellkeep_status injected_call_check(const cellkeep_executor *executor, const char *what,
                                    cellkeep_error **error);
/* Once preparation_advance has given READY. Calls `module`.`function`(shell, socket, arguments),
 * which returns a dict: to refuse, {"error": sentence}. The module's top-level package must be
 * embedded. Takes over `arguments`. */
void injected_call_begin(cellkeep_executor *executor, const char *module, const char *function,
                         json_t *arguments, double timeout);
/* The same for a request that the bundled kernel's front answers in that way. Takes over `content`,
 * and adds to it the "socket" to connect to. */
void injected_call_begin_request(cellkeep_executor *executor, const char *type, json_t *content,
                                 double timeout);
/* Holds the call to its deadline. With READY it hands over the dict, unless `answer` is NULL. A
 * failure goes into the operation's DONE. */
enum readiness injected_call_await(cellkeep_executor *executor, bool now, json_t **answer);
/* After injected_call_await. Hands over the library's end of the socket, which does not block, once
 * the kernel has connected; else -1. What the function has sent can be read after it has returned.
 */
int injected_call_take_socket(cellkeep_executor *executor);
/* At the operation's end. */
void injected_call_free(struct injected_call *injected);
