/* Setting and getting values. Their bytes pass through here unread. The other half is
 * kernel/injected/_cellkeep_values/in_kernel.py. */
#include "executors/core/injected_call.h"

#include "executors/model/options.h"
#include "support/handles.h"
#include "support/text.h"

#include <endian.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define MODULE "_cellkeep_values.in_kernel"
#define BYTES_PER_ROUND (2 * MIB)
#define HUGE_PAGE_SIZE (2 * MIB)

struct value_transfer {
    bool is_set;
    json_t *arguments;
    double timeout;
    struct loop *loop;
    int socket;
    /* What is still to be sent, or room for what is still to come. */
    struct iovec *pieces;
    size_t count, next;
    /* The value, if it is a copy of the caller's or has come from the kernel. */
    char *data;
    /* What the kernel sends first. */
    uint64_t big_endian_size;
    bool is_short_of_memory;
};

static void hang_up(struct value_transfer *transfer)
{
    if (transfer->socket >= 0)
        loop_watch(transfer->loop, transfer->socket, 0);
    close_descriptor(&transfer->socket);
}

static void value_transfer_free(void *state)
{
    struct value_transfer *transfer = state;
    if (!transfer)
        return;
    hang_up(transfer);
    json_decref(transfer->arguments);
    free(transfer->pieces);
    free(transfer->data);
    free(transfer);
}
DEFINE_CLEANUP(value_transfer)

/* Takes over `arguments`. */
static struct value_transfer *value_transfer_new(json_t *arguments, size_t count)
{
    AUTO(value_transfer) *transfer = malloc(sizeof *transfer);
    if (!transfer) {
        json_decref(arguments);
        return NULL;
    }
    *transfer = (struct value_transfer){.arguments = arguments,
                                        .socket = -1,
                                        .pieces = calloc(count, sizeof *transfer->pieces),
                                        .count = count};
    return arguments && transfer->pieces ? TAKE(transfer) : NULL;
}

/* The size is the kernel's word, but memory is only taken up as the bytes come. */
static bool make_room(struct value_transfer *transfer)
{
    uint64_t size = be64toh(transfer->big_endian_size);
    if (size > CELLKEEP_MAX_VALUE_SIZE)
        return false;
    bool is_large = size >= 2 * HUGE_PAGE_SIZE;
    transfer->is_short_of_memory =
        posix_memalign((void **)&transfer->data, is_large ? HUGE_PAGE_SIZE : 64, size + 1);
    if (transfer->is_short_of_memory)
        return false;
    /* Or page faults would cost more than the copying. */
    if (is_large)
        madvise(transfer->data, size, MADV_HUGEPAGE);
    transfer->data[size] = '\0';
    transfer->pieces[1] = (struct iovec){transfer->data, size};
    return true;
}

/* False when there is no more to do, for good or ill. */
static bool move_bytes(struct value_transfer *transfer)
{
    for (size_t moved = 0; transfer->next < transfer->count && moved < BYTES_PER_ROUND;) {
        struct iovec *piece = &transfer->pieces[transfer->next];
        if (!piece->iov_len) {
            if (!transfer->is_set && !transfer->data && !make_room(transfer))
                return false;
            transfer->next++;
            continue;
        }
        size_t most = piece->iov_len < BYTES_PER_ROUND ? piece->iov_len : BYTES_PER_ROUND;
        ssize_t size = transfer->is_set
                           ? send(transfer->socket, piece->iov_base, most, MSG_NOSIGNAL)
                           : recv(transfer->socket, piece->iov_base, most, 0);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        *piece = (struct iovec){(char *)piece->iov_base + size, piece->iov_len - (size_t)size};
        moved += (size_t)size;
    }
    if (transfer->next < transfer->count)
        loop_again(transfer->loop);
    return transfer->next < transfer->count;
}

static void hand_over_value(cellkeep_executor *executor)
{
    struct value_transfer *transfer = executor->operation.state;
    cellkeep_event *done = executor->operation.done;
    if (transfer->is_short_of_memory) {
        cellkeep_error_free(TAKE(done->error));
        fail_memory(&done->error);
    } else if (!done->error && transfer->next < transfer->count) {
        request_explain_silence(executor);
    } else if (!done->error) {
        done->text = TAKE(transfer->data);
        done->size = be64toh(transfer->big_endian_size);
    }
}

static void advance(cellkeep_executor *executor, bool now)
{
    struct operation *operation = &executor->operation;
    struct value_transfer *transfer = operation->state;
    if (operation->step == OPERATION_WAITING) {
        enum readiness readiness = request_prepare(executor, now);
        if (readiness == FAILED) {
            workspace_cancel_transfer(executor->workspace, false);
            operation_finish(executor);
        }
        if (readiness != READY)
            return;
        injected_call_begin(executor, MODULE, transfer->is_set ? "set_value" : "get_value",
                            TAKE(transfer->arguments), transfer->timeout);
    }
    if (injected_call_await(executor, now, NULL) != NOT_YET) {
        if (!transfer->is_set)
            hand_over_value(executor);
        operation_finish(executor);
        return;
    }
    if (transfer->socket < 0 && (transfer->socket = injected_call_take_socket(executor)) >= 0 &&
        !loop_watch(transfer->loop, transfer->socket, transfer->is_set ? EPOLLOUT : EPOLLIN))
        hang_up(transfer);
    /* A hang-up also ends a transfer at once, where an interrupt would wait its turn. */
    if (transfer->socket >= 0 &&
        (operation->ladder.verdict != CELLKEEP_OUTCOME_OK || !move_bytes(transfer)))
        hang_up(transfer);
}

static const struct operation_type value_type = {advance, value_transfer_free};

static cellkeep_status check(const cellkeep_executor *executor, const char *what, const char *text,
                             double timeout, cellkeep_error **error)
{
    TRY(injected_call_check(executor, "values", error));
    if (!text || strlen(text) > CELLKEEP_MAX_CODE_SIZE || text_find_invalid(text, strlen(text)))
        return fail(error, CELLKEEP_INVALID, "the %s is missing, too long or not UTF-8", what);
    return timeout < 0 ? CELLKEEP_OK : options_check_seconds("timeout", timeout, error);
}

/* Takes over `made`, which is NULL for lack of memory. */
static cellkeep_status begin(cellkeep_executor *executor, struct value_transfer *made,
                             double timeout, cellkeep_error **error)
{
    AUTO(value_transfer) *transfer = made;
    if (!transfer)
        return fail_memory(error);
    transfer->loop = &executor->loop;
    transfer->timeout =
        timeout < 0 ? cellkeep_options_number(executor->options, CELLKEEP_OPTION_TIMEOUT) : timeout;
    TRY(operation_open(executor, &value_type, TAKE(transfer), error));
    return operation_launch(executor);
}

cellkeep_status cellkeep_executor_begin_set_value(cellkeep_executor *executor, const char *name,
                                                  const char *const *pieces, const size_t *sizes,
                                                  size_t count, double timeout,
                                                  cellkeep_error **error)
{
    TRY(check(executor, "name", name, timeout, error));
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (sizes[i] > CELLKEEP_MAX_VALUE_SIZE - size)
            return fail(error, CELLKEEP_INVALID, "a value may take %zu MiB; use a file for more",
                        CELLKEEP_MAX_VALUE_SIZE / MIB);
        size += sizes[i];
    }
    if (!size)
        return fail(error, CELLKEEP_INVALID, "the value is empty; it must be JSON");
    struct value_transfer *transfer =
        value_transfer_new(json_pack("{ss sI}", "name", name, "size", (json_int_t)size), count);
    for (size_t i = 0; transfer && i < count; i++)
        transfer->pieces[i] = (struct iovec){(void *)pieces[i], sizes[i]};
    if (transfer)
        transfer->is_set = true;
    TRY(begin(executor, transfer, timeout, error));
    steps_note_alteration(executor);
    return CELLKEEP_OK;
}

cellkeep_status cellkeep_executor_begin_get_value(cellkeep_executor *executor,
                                                  const char *expression, double timeout,
                                                  cellkeep_error **error)
{
    TRY(check(executor, "expression", expression, timeout, error));
    json_t *arguments = json_pack("{ss sI}", "expression", expression, "limit",
                                  (json_int_t)CELLKEEP_MAX_VALUE_SIZE);
    struct value_transfer *transfer = value_transfer_new(arguments, 2);
    if (transfer)
        transfer->pieces[0] = (struct iovec){&transfer->big_endian_size, sizeof(uint64_t)};
    return begin(executor, transfer, timeout, error);
}

cellkeep_status cellkeep_executor_set_value(cellkeep_executor *executor, const char *name,
                                            const char *value, size_t size, cellkeep_error **error)
{
    cellkeep_status begun =
        cellkeep_executor_begin_set_value(executor, name, &value, &size, 1, -1, error);
    return operation_await(executor, begun, error);
}

char *cellkeep_executor_get_value(cellkeep_executor *executor, const char *expression, size_t *size,
                                  cellkeep_error **error)
{
    cellkeep_status status = cellkeep_executor_begin_get_value(executor, expression, -1, error);
    AUTO(cellkeep_event) *done = operation_complete(executor, &status, error);
    if (size)
        *size = done ? done->size : 0;
    return done ? TAKE(done->text) : NULL;
}
