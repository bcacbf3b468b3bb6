/* The protector keeps the rules true in a running place that mounts the user's folders. A mount
 * follows a file and not its name, so each file that appears or is replaced needs a new one. It
 * runs on the host, out of the code's reach, for as long as the place does.
 *
 *   supervisor protector PID OUTER INNER covered|bare TREE... RULE...
 *
 * PID is a process in the place, or 0. OUTER and INNER are the work directory here and there. A
 * place is "covered" if it was made with the mounts that the rules call for. Descriptor 0 is a
 * listening SOCK_SEQPACKET socket, to which a session and each of its forks connect. */
#pragma once

#define PROTECTOR_NAME "cellkeep-rules"
#define PROTECTOR_MAX_ANSWER 4096

/* One byte. Each is answered once all that has happened to the files is dealt with. */
enum protector_request {
    PROTECTOR_BLOCK_BEGINS = 'b',
    PROTECTOR_NO_BLOCK = 'n',
    /* If nothing is left to protect, it ends and gives no answer. */
    PROTECTOR_SESSION_ENDS = 'e',
};

/* An answer's first byte. */
enum protector_answer {
    /* Sentences for a block's note may follow, each after a space. */
    PROTECTOR_ALL_COVERED = 'c',
    /* A path that code can reach, and should not, follows. */
    PROTECTOR_EXPOSED = 'x',
};

/* The arguments begin with PID, and end with NULL. */
void protector_serve(char **arguments);
