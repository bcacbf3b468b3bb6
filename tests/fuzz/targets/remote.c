/* A request of the Python client: whatever it says, the session's place stays the server's own. */
#include "executors/model/secrets.h"
#include "servers/http/fields.h"
#include "servers/http/remote/choices.h"
#include "servers/http/remote/payload.h"
#include "servers/http/remote/request.h"
#include "servers/http/spool.h"
#include "servers/socket/queued.h"
#include "support/handles.h"
#include "tests/fuzz/fuzz.h"

#include <sys/stat.h>

#define LONGEST_SECONDS 100

static void try_options(const struct remote_request *request)
{
    static const cellkeep_option of_the_place[] = {
        CELLKEEP_OPTION_PYTHON,      CELLKEEP_OPTION_KERNEL,      CELLKEEP_OPTION_WORK_DIR,
        CELLKEEP_OPTION_OUTPUT_DIR,  CELLKEEP_OPTION_INHERIT_ENV, CELLKEEP_OPTION_ALLOW_READ,
        CELLKEEP_OPTION_ALLOW_WRITE, CELLKEEP_OPTION_ALLOW_HOST,  CELLKEEP_OPTION_RESUME,
        CELLKEEP_OPTION_TOOLS,       CELLKEEP_OPTION_MEMORY,      CELLKEEP_OPTION_DOCKER};
    AUTO(cellkeep_options) *own = cellkeep_options_new();
    REQUIRE(cellkeep_options_set_flag(own, CELLKEEP_OPTION_SANDBOX, true, NULL) == CELLKEEP_OK);
    AUTO(cellkeep_options) *options = cellkeep_options_copy(own);
    const struct session_settings settings = {own, .background_timeout = LONGEST_SECONDS};
    if (choices_apply(json_object_get(request->frame.header, "options"), &settings, options, NULL))
        return;
    REQUIRE(cellkeep_options_flag(options, CELLKEEP_OPTION_SANDBOX));
    for (size_t i = 0; i < COUNT(of_the_place); i++)
        REQUIRE(!cellkeep_options_is_set(options, of_the_place[i]));
    json_auto_t *trusted = variables_named(options);
    REQUIRE(!json_object_size(trusted));
    double timeout = cellkeep_options_number(options, CELLKEEP_OPTION_TIMEOUT);
    REQUIRE(timeout > 0 && timeout <= LONGEST_SECONDS);
}

/* A file's facts never let another user at it. */
static void try_upload(const struct remote_request *request)
{
    CLEANUP(payload_free) struct payload payload = payload_with(spool_new());
    struct stat status;
    REQUIRE(payload_name_upload(&payload, request->frame.header, NULL) == CELLKEEP_OK);
    REQUIRE(fstat(payload.upload, &status) == 0 && !(status.st_mode & 07077));
}

static void try_request(const char *data, size_t size)
{
    CLEANUP(remote_request_free) struct remote_request request = {0};
    AUTO(cellkeep_error) *error = NULL;
    bool is_read = remote_request_read(&request, data, size, &error) == CELLKEEP_OK;
    REQUIRE(is_read == !error);
    if (!is_read)
        return;
    REQUIRE(field_is_session_name(request.session) && !request.frame.body[request.frame.size]);
    try_options(&request);
    try_upload(&request);
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(NULL, NULL);
    remote_set_tools(executor, &request, NULL);
    /* The last takes the body. */
    static const enum call_operation operations[] = {
        CALL_QUERY,     CALL_FORK,      CALL_SEED,   CALL_LIST_FILES,
        CALL_SET_VALUE, CALL_GET_VALUE, CALL_EXECUTE};
    for (size_t i = 0; i < COUNT(operations); i++) {
        AUTO(call) *call = call_new(NULL, operations[i], "", NULL);
        queued_read_arguments(call, &request.frame, NULL);
    }
}

void fuzz(const char *data, size_t size)
{
    for (const char *end = data + size, *record; data < end;) {
        size_t record_size = take_record(&data, end, &record);
        try_request(record, record_size);
    }
}
