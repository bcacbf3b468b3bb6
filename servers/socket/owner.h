/* What a program that owns its session can do besides queueing requests: Python's Executor(name=).
 *
 * It sends these at any time. "own" makes the caller the owner, as of a fork that it has asked for.
 * That, "describe", "can-run", "set-tool" and "remove-tool" are answered by an "aside" frame, with
 * "status" and a message if they fail. Those that end a call to a tool have no reply. */
#pragma once

#include "servers/socket/caller.h"

#define OWNER_REQUESTS                                                                             \
    "own describe can-run set-tool remove-tool answer-call fail-call refuse-call pass-call"

void owner_serve(struct caller *caller, const struct socket_frame *request);
/* Passes on a call to a tool or its end, as a "tool" frame; or the files that a display was saved
 * in, as a "files" frame before its event. False unless that is all there is to send. */
bool owner_see(struct caller *caller, cellkeep_event *event);
