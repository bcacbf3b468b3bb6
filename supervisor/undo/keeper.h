/* The keeper: a process that has copies of the work directory's files, and puts them back. It reads
 * the requests of common/undo_messages.h on descriptor 0, and may take long over each.
 *
 * It is a process of its own so that it outlives a client that is killed in the middle of an undo,
 * and because closing a file would drop the locks that a client holds on it. */
#pragma once

/* Returns when the input ends, or when `owner`, a pidfd or -1, has died. */
void keeper_serve(int owner);
