/* cellkeep: run code block by block in a live Jupyter kernel, on the host or in a container.
 *
 * These rules hold wherever a function says nothing else:
 *
 * Ownership. What a function returns through a pointer that is not const is the caller's, and has
 *   a _free function that accepts NULL. Const pointers are lent, until their object is freed.
 *   Arguments are copied.
 * Blocking. Only functions marked "Blocks" wait for another process.
 * Threads. An object is used by one thread at a time; different objects are independent.
 * Failure. A function that can fail returns a status or NULL. If `error` is not NULL, it then
 *   stores an error there for the caller to free. What executed code does is a result, never a
 *   failure.
 * Text is UTF-8 and ends with a NUL. Text that may also hold NULs comes with a size, for which
 *   getters accept NULL.
 * Enums only grow: be ready for values that you do not know.
 */
#ifndef CELLKEEP_H
#define CELLKEEP_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* The most code in one block, and the largest Markdown file, script or notebook. */
#define CELLKEEP_MAX_CODE_SIZE ((size_t)16 << 20)
#define CELLKEEP_MAX_DOCUMENT_SIZE ((size_t)512 << 20)
#define CELLKEEP_MAX_COMMENT_SIZE ((size_t)64 << 10)
/* The largest value that can be set or got. */
#define CELLKEEP_MAX_VALUE_SIZE ((size_t)2 << 30)

/* The version of the library in use, such as "0.2.0". */
const char *cellkeep_version(void);

/* Frees text that the library handed over as `char *`. */
void cellkeep_text_free(char *text);

/* ---- Errors ---- */

typedef enum cellkeep_status {
    CELLKEEP_OK,
    CELLKEEP_INVALID,     /* a bad argument, option or input */
    CELLKEEP_UNAVAILABLE, /* a kernel, interpreter, engine, image or resource cannot be had */
    CELLKEEP_NOT_STARTED, /* the executor must be started first */
    CELLKEEP_BUSY,        /* another operation is under way */
    CELLKEEP_CANCELLED,   /* an operation other than a block was cancelled */
    CELLKEEP_UNSUPPORTED, /* this executor cannot do that */
    CELLKEEP_NO_MEMORY,
} cellkeep_status;

typedef struct cellkeep_error cellkeep_error;

cellkeep_status cellkeep_error_status(const cellkeep_error *error);
/* The cause and what to do next. Lines after the first quote another program. */
const char *cellkeep_error_message(const cellkeep_error *error);
void cellkeep_error_free(cellkeep_error *error);

/* ---- Options ---- */

/* Each option is text, a list of texts, a flag or a number, as seconds and bytes are. Defaults are
 * in brackets; a flag that shows none is off. docs/reference/options.md says more. */
typedef enum cellkeep_option {
    /* Generated from options.toml by tools/generate-options. */
    /* text kernel|command: a live kernel, or one process for each block (kernel) */
    CELLKEEP_OPTION_EXECUTOR,
    /* text NAME: a Jupyter kernelspec (the bundled Python kernel) */
    CELLKEEP_OPTION_KERNEL,
    /* text PATH: an interpreter, or the folder of an environment */
    CELLKEEP_OPTION_PYTHON,
    /* text FILE: attach to a running kernel, without owning it */
    CELLKEEP_OPTION_CONNECTION_FILE,
    /* text ipc|tcp: how the kernel is reached (ipc) */
    CELLKEEP_OPTION_TRANSPORT,
    /* seconds: for one block; 0 is none (60) */
    CELLKEEP_OPTION_TIMEOUT,
    /* seconds: from the interrupt to the kill (2) */
    CELLKEEP_OPTION_GRACE,
    /* seconds: for a start or restart; 0 is none (60) */
    CELLKEEP_OPTION_START_TIMEOUT,
    /* text DIR: where code runs (host: here; elsewhere: a temporary folder) */
    CELLKEEP_OPTION_WORK_DIR,
    /* flag: with no work-dir, run in a temporary folder */
    CELLKEEP_OPTION_TEMPORARY_WORK_DIR,
    /* text DIR: where displays are saved (under your cache) */
    CELLKEEP_OPTION_OUTPUT_DIR,
    /* bytes: cap on a block's text; 0 is none (32k) */
    CELLKEEP_OPTION_MAX_OUTPUT,
    /* bytes: cap on a block's nbformat outputs; 0 is none (32m) */
    CELLKEEP_OPTION_MAX_STRUCTURED,
    /* text short|full: how much of a traceback is kept (short) */
    CELLKEEP_OPTION_TRACEBACK,
    /* list NAME[=VALUE]: set a variable, or pass on yours */
    CELLKEEP_OPTION_ENV,
    /* flag: pass on your whole environment */
    CELLKEEP_OPTION_INHERIT_ENV,
    /* text COMMAND: a shell command to run once, before any block */
    CELLKEEP_OPTION_INIT,
    /* text CODE: code to run in each fresh kernel */
    CELLKEEP_OPTION_PRELOAD,
    /* flag: turn input() into CELLKEEP_EVENT_INPUT */
    CELLKEEP_OPTION_ALLOW_INPUT,
    /* flag: leave the command executor's code files */
    CELLKEEP_OPTION_KEEP_CODE,
    /* flag: take a checkpoint after each block (on) */
    CELLKEEP_OPTION_CHECKPOINTS,
    /* bytes: take no automatic checkpoint of a larger session (what is free) */
    CELLKEEP_OPTION_CHECKPOINT_MEMORY,
    /* flag: undo a block that does not end ok */
    CELLKEEP_OPTION_ATOMIC,
    /* flag: run in a container */
    CELLKEEP_OPTION_DOCKER,
    /* text NAME: the container's image; needs DOCKER or KUBERNETES */
    CELLKEEP_OPTION_IMAGE,
    /* text NAME: the container's name; needs DOCKER */
    CELLKEEP_OPTION_CONTAINER_NAME,
    /* text DIR: the work directory as the engine sees it; needs DOCKER */
    CELLKEEP_OPTION_BIND_DIR,
    /* list SOURCE:TARGET[:ro]: mount a folder or a volume; needs DOCKER */
    CELLKEEP_OPTION_VOLUME,
    /* list NAME:ADDRESS: add a line to /etc/hosts; needs DOCKER */
    CELLKEEP_OPTION_ADD_HOST,
    /* text all|COUNT|device=ID: the GPUs to pass in; needs DOCKER or KUBERNETES */
    CELLKEEP_OPTION_GPUS,
    /* text none|bridge|NAME: the container's network; for a Pod, any but none opens it (none);
     * needs DOCKER or KUBERNETES */
    CELLKEEP_OPTION_NETWORK,
    /* bytes: the memory limit; 0 is none (half the engine's); needs DOCKER or KUBERNETES or
     * SANDBOX */
    CELLKEEP_OPTION_MEMORY,
    /* number: processor time, in cores (no limit); needs DOCKER or KUBERNETES */
    CELLKEEP_OPTION_CPUS,
    /* number: processes and threads; 0 is no limit (1024); needs DOCKER or SANDBOX */
    CELLKEEP_OPTION_PIDS_LIMIT,
    /* text USER[:GROUP]: who runs the code; '' is the image's user (you); needs DOCKER */
    CELLKEEP_OPTION_USER,
    /* list NAME: a capability to give back, or 'default'; needs DOCKER */
    CELLKEEP_OPTION_CAP_ADD,
    /* flag: let setuid programs such as sudo work; needs DOCKER */
    CELLKEEP_OPTION_NEW_PRIVILEGES,
    /* flag: run the engine's init as process 1 (on); needs DOCKER */
    CELLKEEP_OPTION_DOCKER_INIT,
    /* flag: make the root file system read-only; needs DOCKER */
    CELLKEEP_OPTION_READ_ONLY,
    /* text NAME: a container runtime, such as runsc; needs DOCKER */
    CELLKEEP_OPTION_RUNTIME,
    /* flag: stop the container but do not remove it; needs DOCKER */
    CELLKEEP_OPTION_KEEP_CONTAINER,
    /* flag: atomic, and refuse a block that could not be undone */
    CELLKEEP_OPTION_STRICT_ATOMIC,
    /* seconds: silence after which a remote place is given up, and removes itself (120) */
    CELLKEEP_OPTION_LINK_TIMEOUT,
    /* flag: run in a Pod */
    CELLKEEP_OPTION_KUBERNETES,
    /* text NAME: a context of the kubeconfig (the current one); needs KUBERNETES */
    CELLKEEP_OPTION_KUBE_CONTEXT,
    /* text NAME: where the Pod is made (the context's); needs KUBERNETES */
    CELLKEEP_OPTION_NAMESPACE,
    /* text FILE: a Pod, in YAML or JSON, to start from; needs KUBERNETES */
    CELLKEEP_OPTION_POD_TEMPLATE,
    /* flag: run your own Python, closed off from your files and the network */
    CELLKEEP_OPTION_SANDBOX,
    /* list PATH: a further file or folder that code may read; needs DOCKER or KUBERNETES or
     * SANDBOX */
    CELLKEEP_OPTION_ALLOW_READ,
    /* list PATH: a further file or folder that code may change; needs DOCKER or KUBERNETES or
     * SANDBOX */
    CELLKEEP_OPTION_ALLOW_WRITE,
    /* flag: with no output-dir, save in a folder that goes at the stop */
    CELLKEEP_OPTION_TEMPORARY_OUTPUT_DIR,
    /* list NAME[:PORT]: a host that code in a closed place may reach: NAME[:PORT], *.NAME or
     * pypi; needs DOCKER or KUBERNETES or SANDBOX */
    CELLKEEP_OPTION_ALLOW_HOST,
    /* bytes: cap on the arguments of a call to a tool; 0 is none (256m) */
    CELLKEEP_OPTION_MAX_TOOL_ARGUMENTS,
    /* flag: make the work directory part of each checkpoint */
    CELLKEEP_OPTION_UNDO_FILES,
    /* text DIR: where an undo keeps the files that it displaces (~/.local/state/cellkeep/undo) */
    CELLKEEP_OPTION_UNDO_DIR,
    /* bytes: the most disk that copies of files may take (2g) */
    CELLKEEP_OPTION_UNDO_BUDGET,
    /* list PATH: a file or folder that code may not see; needs DOCKER or KUBERNETES or SANDBOX */
    CELLKEEP_OPTION_HIDE,
    /* text FILE: begin with a saved session; this runs code from the file */
    CELLKEEP_OPTION_RESUME,
    /* text FILE: MCP servers whose tools code may call; the file is read when this is set */
    CELLKEEP_OPTION_TOOLS,
    /* list NAME[=VALUE]: as env, and the value is kept out of saves and exports */
    CELLKEEP_OPTION_SECRET,
    /* bytes: the most that code may write to disk; 0 is no limit (no limit); needs DOCKER or
     * KUBERNETES or SANDBOX */
    CELLKEEP_OPTION_DISK,
    /* flag: save and resume without the image */
    CELLKEEP_OPTION_PORTABLE,
    /* text PATH: the path at which code sees a temporary work directory; needs DOCKER or
     * KUBERNETES or SANDBOX */
    CELLKEEP_OPTION_INNER_WORK_DIR,
    /* bytes: keep past steps within this; 0 keeps none (an eighth of the limit, up to 2 GiB) */
    CELLKEEP_OPTION_HISTORY_MEMORY,
    /* list NAME: a further kernelspec whose program code may run; needs SANDBOX */
    CELLKEEP_OPTION_ALLOW_KERNEL,
    /* End of what is generated. */
} cellkeep_option;

typedef struct cellkeep_options cellkeep_options;

/* Both return NULL only when out of memory. */
cellkeep_options *cellkeep_options_new(void);
cellkeep_options *cellkeep_options_copy(const cellkeep_options *options);
void cellkeep_options_free(cellkeep_options *options);
/* JSON: by name, the secrets that these options give to code. NULL when out of memory. */
char *cellkeep_options_secrets(const cellkeep_options *options);

/* Sets a text or adds to a list. NULL puts the default back. */
cellkeep_status cellkeep_options_set_text(cellkeep_options *options, cellkeep_option option,
                                          const char *value, cellkeep_error **error);
cellkeep_status cellkeep_options_set_number(cellkeep_options *options, cellkeep_option option,
                                            double value, cellkeep_error **error);
cellkeep_status cellkeep_options_set_flag(cellkeep_options *options, cellkeep_option option,
                                          bool value, cellkeep_error **error);
/* Sets an option by its command-line name and spelling: ("memory", "512m"), ("atomic", "on"). */
cellkeep_status cellkeep_options_parse(cellkeep_options *options, const char *name,
                                       const char *value, cellkeep_error **error);

/* Getters give the default for an option that is not set, and NULL for a text that has none. */
bool cellkeep_options_is_set(const cellkeep_options *options, cellkeep_option option);
const char *cellkeep_options_text(const cellkeep_options *options, cellkeep_option option);
/* An item of a list, or NULL past its end. */
const char *cellkeep_options_item(const cellkeep_options *options, cellkeep_option option,
                                  size_t index);
double cellkeep_options_number(const cellkeep_options *options, cellkeep_option option);
bool cellkeep_options_flag(const cellkeep_options *options, cellkeep_option option);

typedef enum cellkeep_place_trait {
    CELLKEEP_PLACE_CLOSED,    /* a sandbox, container or Pod: not the bare host */
    CELLKEEP_PLACE_CONTAINER, /* its programs are an image's, not this machine's */
    CELLKEEP_PLACE_TEMPORARY, /* its work directory is a temporary one */
} cellkeep_place_trait;

/* Whether the place that the options ask for has the trait. */
bool cellkeep_options_place_is(const cellkeep_options *options, cellkeep_place_trait trait);

/* Makes them an isolated fork's, to resume one: it can change none of the caller's folders, and has
 * a temporary work directory at the path of theirs. On the host it gets namespaces of its own. */
cellkeep_status cellkeep_options_isolate(cellkeep_options *options, cellkeep_error **error);

/* For a program that runs code for others. `option` is CELLKEEP_OPTION_MEMORY or _DISK. This
 * process's executors of that owner may use `each_owner` bytes together, and those of all owners
 * `total`; 0 is no limit. Where it cannot be held, an executor is refused if `is_required`. */
cellkeep_status cellkeep_options_share_limit(cellkeep_options *options, cellkeep_option option,
                                             const char *owner, size_t each_owner, size_t total,
                                             bool is_required, cellkeep_error **error);
/* Adds a folder that outlasts executors, all of which counts against the owner's disk. */
cellkeep_status cellkeep_options_count_folder(cellkeep_options *options, const char *path,
                                              cellkeep_error **error);
/* Adds a variable, as NAME=VALUE, that someone else has chosen. Only programs inside the place get
 * it: unlike the options ENV and SECRET, it has no say in how the place is made. */
cellkeep_status cellkeep_options_add_inner_variable(cellkeep_options *options, const char *variable,
                                                    bool is_secret, cellkeep_error **error);

/* ---- Blocks ---- */

typedef struct cellkeep_block cellkeep_block;

/* `language` is a tag as on a Markdown fence, or NULL for the executor's own language. Code that
 * is not UTF-8, or is over CELLKEEP_MAX_CODE_SIZE, is refused. */
cellkeep_block *cellkeep_block_new(const char *language, const char *code, size_t size,
                                   cellkeep_error **error);
void cellkeep_block_free(cellkeep_block *block);
/* In lower case, with aliases resolved; NULL for the executor's own language. */
const char *cellkeep_block_language(const cellkeep_block *block);
const char *cellkeep_block_code(const cellkeep_block *block, size_t *size);
/* These override the executor's options for this block. */
cellkeep_status cellkeep_block_set_timeout(cellkeep_block *block, double seconds,
                                           cellkeep_error **error);
void cellkeep_block_set_atomic(cellkeep_block *block, bool atomic);
/* It is a Jupyter client's cell, whose request has this id of under 64 bytes. Its widgets then
 * work, and the kernel's messages other than text also come as events. */
cellkeep_status cellkeep_block_set_jupyter_id(cellkeep_block *block, const char *id,
                                              cellkeep_error **error);
/* Markdown to stand before the block in a notebook or a report. NULL is none. */
cellkeep_status cellkeep_block_set_comment(cellkeep_block *block, const char *markdown,
                                           cellkeep_error **error);
const char *cellkeep_block_comment(const cellkeep_block *block);

/* ---- Results ---- */

typedef enum cellkeep_outcome {
    CELLKEEP_OUTCOME_OK,
    CELLKEEP_OUTCOME_ERROR,
    CELLKEEP_OUTCOME_TIMEOUT,
    CELLKEEP_OUTCOME_CANCELLED,
    CELLKEEP_OUTCOME_DIED,
    CELLKEEP_OUTCOME_UNSUPPORTED,
} cellkeep_outcome;

typedef enum cellkeep_state {
    CELLKEEP_STATE_NONE,     /* a command executor has no state */
    CELLKEEP_STATE_KEPT,     /* variables are as the block left them */
    CELLKEEP_STATE_RESTORED, /* variables are as after the previous block */
    CELLKEEP_STATE_LOST,     /* earlier variables are gone */
} cellkeep_state;

/* The words that the JSON uses: "ok", "timeout", "kept". */
const char *cellkeep_outcome_name(cellkeep_outcome outcome);
const char *cellkeep_state_name(cellkeep_state state);

/* A result never changes, so any number of threads may read it. */
typedef struct cellkeep_result cellkeep_result;

void cellkeep_result_free(cellkeep_result *result);
/* The block's number in its executor, from 1. */
size_t cellkeep_result_index(const cellkeep_result *result);
/* The step whose state the block began from: an earlier result's index, or 0 for a fresh kernel. */
size_t cellkeep_result_parent(const cellkeep_result *result);
const char *cellkeep_result_language(const cellkeep_result *result);
cellkeep_outcome cellkeep_result_outcome(const cellkeep_result *result);
int cellkeep_result_exit_code(const cellkeep_result *result);
/* Whether code in a kernel ended its block by asking to exit, as with sys.exit(). */
bool cellkeep_result_exited(const cellkeep_result *result);
cellkeep_state cellkeep_result_state(const cellkeep_result *result);
/* What the block printed and showed, as text for a model to read. */
const char *cellkeep_result_output(const cellkeep_result *result, size_t *size);
bool cellkeep_result_truncated(const cellkeep_result *result);
double cellkeep_result_duration_ms(const cellkeep_result *result);
/* The exception's class and message, or NULL. */
const char *cellkeep_result_error_name(const cellkeep_result *result);
const char *cellkeep_result_error_value(const cellkeep_result *result);
/* Absolute paths of saved displays; NULL past the last. */
const char *cellkeep_result_file(const cellkeep_result *result, size_t index);
/* Files created or modified, relative to the work directory; NULL past the last. */
const char *cellkeep_result_changed_file(const cellkeep_result *result, size_t index);
/* Files that were there before the block and are gone, likewise. */
const char *cellkeep_result_deleted_file(const cellkeep_result *result, size_t index);
/* Whether both of those lists are whole. */
bool cellkeep_result_changed_files_complete(const cellkeep_result *result);
/* What the block was seen to do to the variables, as JSON to free: [{"name", "change", "before",
 * "after", "summary"}]. An empty list does not mean that it did nothing. NULL when out of memory.
 */
char *cellkeep_result_changes(const cellkeep_result *result);
/* The same in a few words, as "sales 6366→5014 rows; +totals (12×3)", or NULL. */
const char *cellkeep_result_changes_summary(const cellkeep_result *result);
/* The file that a command executor ran, or NULL. It may since have been deleted. */
const char *cellkeep_result_code_file(const cellkeep_result *result);
/* Why the next block will have no checkpoint, or NULL if it will have one. */
const char *cellkeep_result_unprotected(const cellkeep_result *result);
/* Every field, `outputs` too, as one line of JSON. NULL when out of memory. */
char *cellkeep_result_to_json(const cellkeep_result *result);
/* Reads what cellkeep_result_to_json wrote. */
cellkeep_result *cellkeep_result_from_json(const char *json, size_t size, cellkeep_error **error);

/* ---- Events ---- */

typedef enum cellkeep_event_type {
    CELLKEEP_EVENT_DONE,     /* the operation has ended; always its last event */
    CELLKEEP_EVENT_STDOUT,   /* text as printed, with escape sequences and \r */
    CELLKEEP_EVENT_STDERR,   /* likewise */
    CELLKEEP_EVENT_DISPLAY,  /* a value or a rich display */
    CELLKEEP_EVENT_UPDATE,   /* new content for an earlier display */
    CELLKEEP_EVENT_CLEAR,    /* what the block has shown so far is withdrawn */
    CELLKEEP_EVENT_ERROR,    /* a traceback */
    CELLKEEP_EVENT_NOTE,     /* cellkeep's own line on what happened to the block or the state */
    CELLKEEP_EVENT_INPUT,    /* a prompt, to answer with cellkeep_executor_send_input */
    CELLKEEP_EVENT_PROGRESS, /* a line about a slow start, or about files being copied */
    /* The text of these two is the tool's name; see "Tools". */
    CELLKEEP_EVENT_TOOL_CALL,    /* code waits for a tool's answer */
    CELLKEEP_EVENT_TOOL_DROPPED, /* it has stopped waiting */
    CELLKEEP_EVENT_JUPYTER, /* a kernel's message as it came; see cellkeep_block_set_jupyter_id */
} cellkeep_event_type;

typedef struct cellkeep_event cellkeep_event;
typedef struct cellkeep_executor cellkeep_executor;

void cellkeep_event_free(cellkeep_event *event);
cellkeep_event_type cellkeep_event_get_type(const cellkeep_event *event);
/* The event as text to show. For DONE, the JSON that answers a query or an operation on files,
 * else empty. */
const char *cellkeep_event_text(const cellkeep_event *event, size_t *size);
/* JSON, or NULL. DISPLAY, UPDATE and ERROR: the nbformat output, with every MIME type, and
 * "display_id" if it has one. INPUT: {"prompt", "password"}. TOOL_CALL: the arguments. */
const char *cellkeep_event_json(cellkeep_event *event);
/* DISPLAY and UPDATE: the absolute paths of the files saved; NULL past the last. */
const char *cellkeep_event_file(const cellkeep_event *event, size_t index);
/* DONE: why the operation failed, or NULL. */
const cellkeep_error *cellkeep_event_error(const cellkeep_event *event);
/* DONE: hands over a block's result, or a fork's new executor, once. Else NULL. */
cellkeep_result *cellkeep_event_take_result(cellkeep_event *event);
cellkeep_executor *cellkeep_event_take_executor(cellkeep_event *event);

/* Sees each event but DONE. The event is lent for the call, in which the handler may cancel, send
 * input and answer calls to tools, but not otherwise use the executor. */
typedef void (*cellkeep_event_handler)(cellkeep_event *event, void *data);

/* ---- Executors ---- */

/* Checks the options as a whole and starts nothing. NULL options are the defaults. */
cellkeep_executor *cellkeep_executor_new(const cellkeep_options *options, cellkeep_error **error);
/* An executor in the place of a started one, even while that is busy. Start it at once. The two
 * share files, which last until both have stopped, and no variables. It has the source's options,
 * less tools, and saves the files only `with_work_dir`. `kernel` is NULL for the source's kernel
 * and preload code, the name of another kernelspec, or "" for shell blocks and files alone, which
 * it never undoes. */
cellkeep_executor *cellkeep_executor_new_beside(cellkeep_executor *source, const char *kernel,
                                                cellkeep_error **error);
/* Stops the executor first. Blocks, unless it is stopped already. */
void cellkeep_executor_free(cellkeep_executor *executor);

/* Ends the operation under way, if there is one, and never a later one. A stop is not cancelled.
 * Safe from any thread and in a signal handler, until the executor is freed. */
void cellkeep_executor_cancel(cellkeep_executor *executor);

/* The rest of this group is known once the executor has started. */
bool cellkeep_executor_can_run(const cellkeep_executor *executor, const char *language);
const char *cellkeep_executor_language(const cellkeep_executor *executor);
/* The work directory's absolute path on the host. */
const char *cellkeep_executor_work_dir(const cellkeep_executor *executor);
/* JSON: "executor", "language", "work_dir", "container" (its id), "image", "python", "checkpoints"
 * (whether the kernel has them), "unprotected" (as in a result), "kernelspec" and "language_info"
 * (as in a notebook), "resumed" (the answer to the latest resume), "not_restored" (what a fork did
 * not get from its source); null where absent. */
char *cellkeep_executor_describe(const cellkeep_executor *executor);

/* Questions and orders for a kernel. They take one text and give JSON (docs/reference/c-api.md). */
typedef enum cellkeep_query {
    CELLKEEP_QUERY_KERNEL_INFO,
    CELLKEEP_QUERY_COMPLETE,    /* code, with the cursor as a byte offset */
    CELLKEEP_QUERY_INSPECT,     /* code, with the cursor as a byte offset */
    CELLKEEP_QUERY_IS_COMPLETE, /* code */
    CELLKEEP_QUERY_VARIABLES,
    CELLKEEP_QUERY_CHECKPOINT,       /* a label: takes a named checkpoint */
    CELLKEEP_QUERY_CHECKPOINTS,      /* lists them */
    CELLKEEP_QUERY_ROLLBACK,         /* a label */
    CELLKEEP_QUERY_DROP_CHECKPOINT,  /* a label */
    CELLKEEP_QUERY_HISTORY,          /* lists the steps; any executor answers it */
    CELLKEEP_QUERY_ROLLBACK_TO_STEP, /* no text, and the step's number in place of the cursor */
    CELLKEEP_QUERY_WIDGETS,          /* a Jupyter client's comm message, or an empty text */
} cellkeep_query;

/* The step whose state the session is in: the index of a result, or 0 for a fresh kernel. */
size_t cellkeep_executor_step(const cellkeep_executor *executor);

/* How a fork is to differ from a plain copy of the session as it is now. */
typedef struct cellkeep_fork_options cellkeep_fork_options;

cellkeep_fork_options *cellkeep_fork_options_new(void);
void cellkeep_fork_options_free(cellkeep_fork_options *options);
/* It gets its own processes, network, temporary folders, limits and copy of the work directory. */
void cellkeep_fork_options_set_isolated(cellkeep_fork_options *options, bool isolated);
/* It copies the session as it was after the block whose result has this index. */
void cellkeep_fork_options_set_step(cellkeep_fork_options *options, size_t step);
/* Python's, NumPy's and PyTorch's global random states begin from this, which is below 2^32. */
cellkeep_status cellkeep_fork_options_set_seed(cellkeep_fork_options *options, size_t seed,
                                               cellkeep_error **error);

/* -- Non-blocking use --
 *
 * Begin one operation. Whenever the descriptor is readable, dispatch, then take events until there
 * are none. An operation that began with CELLKEEP_OK ends with exactly one CELLKEEP_EVENT_DONE. */

/* The same for the executor's life. Poll it for reading; do not read or close it. */
int cellkeep_executor_fd(const cellkeep_executor *executor);
/* Does a bounded amount of work. Deadlines are enforced only as often as this is called. */
void cellkeep_executor_dispatch(cellkeep_executor *executor);
/* NULL when there is none. */
cellkeep_event *cellkeep_executor_next_event(cellkeep_executor *executor);

/* Harmless when started already. */
cellkeep_status cellkeep_executor_begin_start(cellkeep_executor *executor, cellkeep_error **error);
cellkeep_status cellkeep_executor_begin_execute(cellkeep_executor *executor,
                                                const cellkeep_block *block,
                                                cellkeep_error **error);
cellkeep_status cellkeep_executor_begin_query(cellkeep_executor *executor, cellkeep_query query,
                                              const char *text, size_t cursor,
                                              cellkeep_error **error);
/* Makes a started, independent executor with a copy of this one's memory. The two share a place
 * and its files, which last until both have stopped. */
cellkeep_status cellkeep_executor_begin_fork(cellkeep_executor *executor, cellkeep_error **error);
/* The same, but as `options` say; NULL is for the defaults. */
cellkeep_status cellkeep_executor_begin_fork_with(cellkeep_executor *executor,
                                                  const cellkeep_fork_options *options,
                                                  cellkeep_error **error);
/* Files, in any place. `path` is in the work directory, where no link is followed; `local_path` is
 * the caller's. A file is streamed, and replaces its destination whole or not at all. With NULL for
 * the destination, it keeps its name, and goes to the work directory or the current one. JSON:
 * "path", "size". */
cellkeep_status cellkeep_executor_begin_put_file(cellkeep_executor *executor,
                                                 const char *local_path, const char *path,
                                                 cellkeep_error **error);
cellkeep_status cellkeep_executor_begin_get_file(cellkeep_executor *executor, const char *path,
                                                 const char *local_path, cellkeep_error **error);
/* Lists all below `path`, or with NULL below the work directory. JSON: "files", as [{"path",
 * "size", "type", "modified"}], and "complete". */
cellkeep_status cellkeep_executor_begin_list_files(cellkeep_executor *executor, const char *path,
                                                   cellkeep_error **error);
/* Values, in a Python kernel. A value is JSON, which a NUL and binary parts may follow
 * (docs/internals/formats.md). A negative `timeout` is the executor's, and 0 is none. The value to
 * set is `count` pieces end to end, whose bytes are not copied: they must last until the DONE. The
 * value that was got is the DONE's text, and is as untrusted as the code. */
cellkeep_status cellkeep_executor_begin_set_value(cellkeep_executor *executor, const char *name,
                                                  const char *const *pieces, const size_t *sizes,
                                                  size_t count, double timeout,
                                                  cellkeep_error **error);
cellkeep_status cellkeep_executor_begin_get_value(cellkeep_executor *executor,
                                                  const char *expression, double timeout,
                                                  cellkeep_error **error);
/* Saves the session to the caller's `path`, whole or not at all (docs/reference/saving.md). A
 * temporary work directory goes with it, and any other only `with_work_dir`. `record` is a text to
 * keep in the file, or NULL. `max_size` bounds the file, unless it is 0. JSON: "path", "size",
 * "variables" and "files" (counts), "exact", "why_not_exact", "not_saved" and "not_portable" as
 * [{"name", "reason"}], and all that in words as "note". */
cellkeep_status cellkeep_executor_begin_save(cellkeep_executor *executor, const char *path,
                                             bool with_work_dir, const char *record,
                                             size_t max_size, cellkeep_error **error);
/* The same, without the image. */
cellkeep_status cellkeep_executor_begin_save_portable(cellkeep_executor *executor, const char *path,
                                                      bool with_work_dir, const char *record,
                                                      size_t max_size, cellkeep_error **error);
/* Brings an autosave up to date: a saved session with no portable part, to which only the changed
 * part of the image is added. A cancel ends it at once, interrupts nothing, and leaves the autosave
 * as it was. */
cellkeep_status cellkeep_executor_begin_update_autosave(cellkeep_executor *executor,
                                                        const char *path, const char *record,
                                                        size_t max_size, cellkeep_error **error);
/* Call before a start that a resume of `path` will follow. A temporary work directory then has the
 * path that it had, and preload code that the image has run is not run again. It reads the file's
 * first bytes. CELLKEEP_OPTION_RESUME does this by itself. */
void cellkeep_executor_expect_resume(cellkeep_executor *executor, const char *path);
/* Resumes a saved session in a started one, as CELLKEEP_OPTION_RESUME does at the start. If that
 * has been used, the portable part is added to it. This runs code from the file. JSON: "path",
 * "saved_at", "variables", "files", "exact", "why_not_exact", "not_restored", "versions" as
 * [{"name", "saved", "now"}], "note" and "record". */
cellkeep_status cellkeep_executor_begin_resume(cellkeep_executor *executor, const char *path,
                                               cellkeep_error **error);
/* The same for a file that someone else has sent. It is refused if the files in it take more than
 * `max_size` bytes or would pass a limit on the disk, unless `max_size` is 0. */
cellkeep_status cellkeep_executor_begin_resume_within(cellkeep_executor *executor, const char *path,
                                                      size_t max_size, cellkeep_error **error);
/* A fresh kernel in the same place, with the same files. */
cellkeep_status cellkeep_executor_begin_restart(cellkeep_executor *executor,
                                                cellkeep_error **error);
/* Always possible. An operation under way is cut short, and gets its DONE first. */
cellkeep_status cellkeep_executor_begin_stop(cellkeep_executor *executor, cellkeep_error **error);
/* Answers the latest CELLKEEP_EVENT_INPUT. NULL is end of file. */
cellkeep_status cellkeep_executor_send_input(cellkeep_executor *executor, const char *line,
                                             cellkeep_error **error);

/* -- Blocking use: each of these is a loop over the calls above -- */

/* Sets who sees events during blocking calls. */
void cellkeep_executor_set_handler(cellkeep_executor *executor, cellkeep_event_handler handler,
                                   void *data);
/* Blocks until the operation under way ends and returns its DONE; NULL if there is none. */
cellkeep_event *cellkeep_executor_wait(cellkeep_executor *executor);

/* Blocks. */
cellkeep_status cellkeep_executor_start(cellkeep_executor *executor, cellkeep_error **error);
/* Blocks. */
cellkeep_result *cellkeep_executor_execute(cellkeep_executor *executor, const cellkeep_block *block,
                                           cellkeep_error **error);
/* Blocks. Runs code in the executor's own language. */
cellkeep_result *cellkeep_executor_run(cellkeep_executor *executor, const char *code,
                                       cellkeep_error **error);
/* Blocks. Stops at a cancel, and at the first failure unless `keep_going`. `results` has room for
 * `count`; those of blocks that did not run are set to NULL. */
cellkeep_status cellkeep_executor_execute_all(cellkeep_executor *executor,
                                              const cellkeep_block *const *blocks, size_t count,
                                              bool keep_going, cellkeep_result **results,
                                              cellkeep_error **error);
/* Blocks. Returns the answer in JSON. */
char *cellkeep_executor_query(cellkeep_executor *executor, cellkeep_query query, const char *text,
                              size_t cursor, cellkeep_error **error);
/* Blocks. */
cellkeep_executor *cellkeep_executor_fork(cellkeep_executor *executor, cellkeep_error **error);
/* Blocks. */
cellkeep_executor *cellkeep_executor_fork_with(cellkeep_executor *executor,
                                               const cellkeep_fork_options *options,
                                               cellkeep_error **error);
/* Blocks. */
cellkeep_status cellkeep_executor_put_file(cellkeep_executor *executor, const char *local_path,
                                           const char *path, cellkeep_error **error);
/* Blocks. */
cellkeep_status cellkeep_executor_get_file(cellkeep_executor *executor, const char *path,
                                           const char *local_path, cellkeep_error **error);
/* Blocks. Returns the list in JSON. */
char *cellkeep_executor_list_files(cellkeep_executor *executor, const char *path,
                                   cellkeep_error **error);
/* Blocks, within the executor's timeout. */
cellkeep_status cellkeep_executor_set_value(cellkeep_executor *executor, const char *name,
                                            const char *value, size_t size, cellkeep_error **error);
/* Blocks, likewise. `size` may be NULL. */
char *cellkeep_executor_get_value(cellkeep_executor *executor, const char *expression, size_t *size,
                                  cellkeep_error **error);
/* Blocks. Returns the answer in JSON. */
char *cellkeep_executor_save(cellkeep_executor *executor, const char *path, bool with_work_dir,
                             const char *record, size_t max_size, cellkeep_error **error);
/* Blocks. Returns the answer in JSON. */
char *cellkeep_executor_save_portable(cellkeep_executor *executor, const char *path,
                                      bool with_work_dir, const char *record, size_t max_size,
                                      cellkeep_error **error);
/* Blocks. Returns the answer in JSON. */
char *cellkeep_executor_resume(cellkeep_executor *executor, const char *path,
                               cellkeep_error **error);
/* Blocks. */
cellkeep_status cellkeep_executor_restart(cellkeep_executor *executor, cellkeep_error **error);
/* Blocks, for under a second unless the Docker engine is slow. It can be started again. */
void cellkeep_executor_stop(cellkeep_executor *executor);

/* ---- Tools ----
 *
 * Functions that code in a Python kernel calls, and that the caller runs (docs/reference/tools.md).
 * A call is a CELLKEEP_EVENT_TOOL_CALL. Its JSON is an object of the arguments by name, with a list
 * under "*" of those that have none; all of it is untrusted. A call that is not answered in time
 * gets a CELLKEEP_EVENT_TOOL_DROPPED, before its block's DONE. */

/* Adds or replaces a tool. `name` may have dots. `signature` is Python's, as in
 * "(text: str, limit: int = 5) -> list", and is never evaluated; NULL allows any arguments. `doc`
 * may be NULL. */
cellkeep_status cellkeep_options_set_tool(cellkeep_options *options, const char *name,
                                          const char *signature, const char *doc,
                                          cellkeep_error **error);
/* The same for one executor. Code has the tool from the next block on. */
cellkeep_status cellkeep_executor_set_tool(cellkeep_executor *executor, const char *name,
                                           const char *signature, const char *doc,
                                           cellkeep_error **error);
/* No call reaches it from now on. Harmless if there is no such tool. */
void cellkeep_executor_remove_tool(cellkeep_executor *executor, const char *name);

/* TOOL_CALL and TOOL_DROPPED: the call's id, which its executor never uses again. Else 0. */
size_t cellkeep_event_call_id(const cellkeep_event *event);
/* TOOL_CALL: the arguments with their binary parts, as in docs/internals/formats.md. Else NULL. */
const void *cellkeep_event_value(const cellkeep_event *event, size_t *size);

/* Each of these three ends a call. They are safe from any thread, until the executor is freed, and
 * do nothing for a call that has ended. `value` is JSON, or a value with binary parts. */
cellkeep_status cellkeep_executor_answer_call(cellkeep_executor *executor, size_t id,
                                              const void *value, size_t size,
                                              cellkeep_error **error);
/* `exception` names the class to raise: "KeyError", "NotFound" or "NotFound(KeyError)". NULL is
 * "RuntimeError". */
cellkeep_status cellkeep_executor_fail_call(cellkeep_executor *executor, size_t id,
                                            const char *exception, const char *message,
                                            cellkeep_error **error);
/* Raises PermissionError, and records that the tool did not run. `reason` may be NULL. */
cellkeep_status cellkeep_executor_refuse_call(cellkeep_executor *executor, size_t id,
                                              const char *reason, cellkeep_error **error);
/* The library itself answers calls to the tools of the option TOOLS. With `hold`, they are events
 * like any other call, and one reaches its server only when it is passed on, from any thread. */
void cellkeep_options_hold_server_calls(cellkeep_options *options, bool hold);
/* For a program that runs code for others; call it once CELLKEEP_OPTION_TOOLS is set. A server that
 * fails is then no error, which would quote its stderr: executors start without its tools, and its
 * stderr is written to `fd`, which must stay open. */
void cellkeep_options_log_tool_servers(cellkeep_options *options, int fd);
cellkeep_status cellkeep_executor_pass_call(cellkeep_executor *executor, size_t id,
                                            cellkeep_error **error);
/* Blocks, to start the servers of the option TOOLS and stop them again. JSON: their tools, as
 * [{"name", "signature", "doc"}]. A started executor describes the same as "tools". */
char *cellkeep_tools_list(const cellkeep_options *options, cellkeep_error **error);

/* ---- Pools ---- */

/* Keeps executors started, with the preload code run, and refills on a thread of its own. Any
 * thread may take from it. Without a work-dir, each executor gets a temporary one. */
typedef struct cellkeep_pool cellkeep_pool;

cellkeep_pool *cellkeep_pool_new(const cellkeep_options *options, size_t size,
                                 cellkeep_error **error);
/* Its executors are isolated forks of a started one, each with random states of its own. That one
 * loses its handler, and must be left alone until the pool is freed. */
cellkeep_pool *cellkeep_pool_new_from_template(cellkeep_executor *executor, size_t size,
                                               cellkeep_error **error);
/* A take waits while this many that were taken have not stopped. 0, the default, is no limit. */
void cellkeep_pool_set_max_sessions(cellkeep_pool *pool, size_t count);
/* Blocks while it stops the executors that nobody took. Those that were taken live on. */
void cellkeep_pool_free(cellkeep_pool *pool);
/* Readable while a take would not wait, and through a duplicate once the pool is freed. Poll it; do
 * not read or close it. */
int cellkeep_pool_fd(const cellkeep_pool *pool);
/* How many can be taken at once. */
size_t cellkeep_pool_ready(cellkeep_pool *pool);
/* Blocks until one is ready, for at most `seconds` (negative: no limit), and then fails with
 * CELLKEEP_BUSY; or with CELLKEEP_UNAVAILABLE, if the machine has no room for another. The executor
 * is the caller's, and never returns to the pool. */
cellkeep_executor *cellkeep_pool_take(cellkeep_pool *pool, double seconds, cellkeep_error **error);
/* Gives an executor that was taken the random states of a fork with this seed. The first blocks. */
cellkeep_status cellkeep_executor_seed(cellkeep_executor *executor, size_t seed,
                                       cellkeep_error **error);
cellkeep_status cellkeep_executor_begin_seed(cellkeep_executor *executor, size_t seed,
                                             cellkeep_error **error);

/* ---- Documents ---- */

typedef enum cellkeep_format {
    CELLKEEP_FORMAT_MARKDOWN, /* fenced blocks; an untagged fence has no language */
    CELLKEEP_FORMAT_SCRIPT,   /* cut at "# %%", with jupytext's additions */
    CELLKEEP_FORMAT_QUARTO,   /* or R Markdown: the chunks that those tools would run */
    CELLKEEP_FORMAT_DETECT,   /* Markdown if it has a fence, else a script */
} cellkeep_format;

typedef struct cellkeep_document cellkeep_document;

/* `language` is that of a script's blocks, or of untagged fences; it may be NULL. Blank blocks are
 * left out. A fence that has a language and is never closed is refused. */
cellkeep_document *cellkeep_document_parse(cellkeep_format format, const char *language,
                                           const char *text, size_t size, cellkeep_error **error);
void cellkeep_document_free(cellkeep_document *document);
size_t cellkeep_document_count(const cellkeep_document *document);
/* NULL past the last. */
const cellkeep_block *cellkeep_document_block(const cellkeep_document *document, size_t index);
/* The line on which a block's code begins, from 1. */
size_t cellkeep_document_line(const cellkeep_document *document, size_t index);
/* The Markdown before a block, or with the count as `index`, after the last. It may be empty. */
const char *cellkeep_document_prose(const cellkeep_document *document, size_t index);
/* Whether the text says to go on after an error in this block. */
bool cellkeep_document_may_fail(const cellkeep_document *document, size_t index);
/* Code that is no block, and why, for the user or the model. NULL past the last. `line` may be
 * NULL. */
const char *cellkeep_document_notice(const cellkeep_document *document, size_t index, size_t *line);
/* What it was read as. Markdown that has front matter and a chunk is read as Quarto. */
cellkeep_format cellkeep_document_format(const cellkeep_document *document);
/* The kernelspec's name and the language that a Quarto or jupytext file asks for, or NULL. */
const char *cellkeep_document_kernel(const cellkeep_document *document);
const char *cellkeep_document_language(const cellkeep_document *document);

/* ---- Notebooks ---- */

/* A notebook in nbformat 4. Cells of every type count, from 0. */
typedef struct cellkeep_notebook cellkeep_notebook;

/* An empty one. NULL only when out of memory. */
cellkeep_notebook *cellkeep_notebook_new(void);
/* Mends what would not validate, such as missing ids, and keeps all the rest. */
cellkeep_notebook *cellkeep_notebook_parse(const char *text, size_t size, cellkeep_error **error);
void cellkeep_notebook_free(cellkeep_notebook *notebook);

/* The kernelspec's name and the language that it declares, or NULL. Lent until it next changes. */
const char *cellkeep_notebook_kernel(const cellkeep_notebook *notebook);
const char *cellkeep_notebook_language(const cellkeep_notebook *notebook);
size_t cellkeep_notebook_count(const cellkeep_notebook *notebook);
bool cellkeep_notebook_has_tag(const cellkeep_notebook *notebook, size_t cell, const char *tag);
/* Whether a cell is code, is not blank, and is not tagged "skip-execution". */
bool cellkeep_notebook_is_runnable(const cellkeep_notebook *notebook, size_t cell);
/* Makes a block of a code cell. */
cellkeep_block *cellkeep_notebook_make_block(const cellkeep_notebook *notebook, size_t cell,
                                             cellkeep_error **error);

/* Names the kernel, from what cellkeep_executor_describe gave. Until then, a notebook that
 * declares no language is taken to be in Python. */
cellkeep_status cellkeep_notebook_set_kernel(cellkeep_notebook *notebook, const char *description,
                                             cellkeep_error **error);
/* Assigns a value, given as JSON and written as a literal of Python, R or Julia, in a cell tagged
 * "injected-parameters". That cell replaces the one of an earlier run, or else goes after the cell
 * tagged "parameters", or else first. */
cellkeep_status cellkeep_notebook_set_parameter(cellkeep_notebook *notebook, const char *name,
                                                const char *json, cellkeep_error **error);
cellkeep_status cellkeep_notebook_add_markdown(cellkeep_notebook *notebook, const char *text,
                                               cellkeep_error **error);
/* Adds a code cell, after one for its comment. Unless `result` is NULL, it is recorded by
 * cellkeep_notebook_record_step. */
cellkeep_status cellkeep_notebook_add_block(cellkeep_notebook *notebook,
                                            const cellkeep_block *block,
                                            const cellkeep_result *result, cellkeep_error **error);
/* Keeps these, from cellkeep_options_secrets, out of all that the notebook writes from now on. */
cellkeep_status cellkeep_notebook_hide_secrets(cellkeep_notebook *notebook, const char *secrets,
                                               cellkeep_error **error);
/* Adds a copy of each cell of `other`. */
cellkeep_status cellkeep_notebook_add_cells(cellkeep_notebook *notebook,
                                            const cellkeep_notebook *other, cellkeep_error **error);
/* Replaces a code cell's outputs, and applies the result's updates to displays recorded earlier.
 * A NULL result clears the cell. From then on, papermill's error cells and its metadata on an
 * earlier run are left out of what is written. */
cellkeep_status cellkeep_notebook_record(cellkeep_notebook *notebook, size_t cell,
                                         const cellkeep_result *result, cellkeep_error **error);

/* For a notebook that follows a session: these tag its cells so that a replay reaches the
 * session's state (docs/reference/notebooks.md). Call them in the order in which things happened.
 */

/* Records a result, and replaces the cell's tags. After a cell that was interrupted, it may insert
 * one with the statements that had finished. */
cellkeep_status cellkeep_notebook_record_step(cellkeep_notebook *notebook, size_t cell,
                                              const cellkeep_result *result,
                                              cellkeep_error **error);
cellkeep_status cellkeep_notebook_mark_checkpoint(cellkeep_notebook *notebook, const char *label,
                                                  cellkeep_error **error);
cellkeep_status cellkeep_notebook_mark_rollback(cellkeep_notebook *notebook, const char *label,
                                                cellkeep_error **error);
void cellkeep_notebook_mark_restart(cellkeep_notebook *notebook);
/* The session has gone back, or was forked, to the state after that step. */
void cellkeep_notebook_mark_step(cellkeep_notebook *notebook, size_t step);
/* A variable was set from outside. Short, plain JSON becomes code, and any other value a remark. */
cellkeep_status cellkeep_notebook_add_value(cellkeep_notebook *notebook, const char *name,
                                            const char *value, size_t size, cellkeep_error **error);
/* A fork was given this seed. It becomes code that sets the same random states. */
cellkeep_status cellkeep_notebook_add_seed(cellkeep_notebook *notebook, size_t seed,
                                           cellkeep_error **error);

/* The text of an .ipynb file. NULL when out of memory. */
char *cellkeep_notebook_to_json(const cellkeep_notebook *notebook);
/* The text for a file of that name: a script if it ends in .py, a page if in .html, and else as
 * above. */
char *cellkeep_notebook_to_text(const cellkeep_notebook *notebook, const char *name,
                                cellkeep_error **error);
/* Writes that text, whole or not at all. A link, or anything else but a file, is refused. */
cellkeep_status cellkeep_notebook_save(const cellkeep_notebook *notebook, const char *path,
                                       cellkeep_error **error);
/* Likewise, in an open folder, which running code cannot swap for a link. `name` has no slash. */
cellkeep_status cellkeep_notebook_save_at(const cellkeep_notebook *notebook, int folder,
                                          const char *name, cellkeep_error **error);

/* ---- Reports ---- */

/* Makes a clean report of a notebook that has followed this executor (docs/reference/reports.md).
 * The notebook is changed in place, and must be left alone until the DONE. With `verify`, the
 * report is replayed in a fresh executor, on a copy of the files. JSON: "steps", "left_out",
 * "complete", "packages", "inputs", "inputs_complete", "verified", "differences", and all that in
 * words as "note". */
cellkeep_status cellkeep_executor_begin_report(cellkeep_executor *executor,
                                               cellkeep_notebook *notebook, bool verify,
                                               cellkeep_error **error);
/* Blocks. Returns the answer in JSON. */
char *cellkeep_executor_report(cellkeep_executor *executor, cellkeep_notebook *notebook,
                               bool verify, cellkeep_error **error);
/* Whether a notebook in this language can be exported under the name, which must end in .ipynb,
 * .py or .html. A NULL language is Python. */
cellkeep_status cellkeep_notebook_check_name(const char *name, const char *language,
                                             cellkeep_error **error);

/* ---- This machine ---- */

/* Blocks, to ask Python for ipykernel. JSON: the kernels on the host, as [{"name", "display_name",
 * "language", "path", "error"}]. "error" is null unless the kernelspec cannot be used. */
char *cellkeep_kernels_list(const cellkeep_options *options, cellkeep_error **error);

/* Blocks. Registers the bundled kernel as the kernelspec `name` (NULL: "cellkeep"), for this user
 * or else under `prefix`. Of the options it reads python and checkpoint-memory. JSON: "name",
 * "path", "python". */
char *cellkeep_kernels_install(const cellkeep_options *options, const char *name,
                               const char *prefix, cellkeep_error **error);

/* Blocks. JSON: the Docker engine's "endpoint", "version", "api_version" and "rootless", and as
 * "leftovers" the containers, [{"id", "name", "state"}], that cellkeep made here and whose owner is
 * gone. With `clear`, it removes those. */
char *cellkeep_docker_check(bool clear, cellkeep_error **error);

/* Blocks. Of the options it reads kube-context and namespace. JSON: the cluster's "server",
 * "version" and "namespace"; as "missing" the permissions that cellkeep lacks there; and, if it
 * lacks none, as "leftovers" its Jobs, [{"name", "state"}], that have ended or whose owner is gone.
 * With `clear`, it removes those. */
char *cellkeep_kubernetes_check(const cellkeep_options *options, bool clear,
                                cellkeep_error **error);

/* Blocks. Builds a shipped image, "minimal" or "data", on `base`, as `tag`. NULL gives the usual
 * for each of the three. The handler, which may be NULL, sees CELLKEEP_EVENT_PROGRESS. */
cellkeep_status cellkeep_image_build(const char *recipe, const char *base, const char *tag,
                                     cellkeep_event_handler handler, void *data,
                                     cellkeep_error **error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
