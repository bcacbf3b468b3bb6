/* Whatever an MCP client sends, it gets lines of JSON-RPC, the same however the input is cut, and
 * the server goes on. No session gets as far as starting, so no code runs. */
#include "servers/mcp/ordering.h"
#include "servers/mcp/transport.h"
#include "support/files.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

#define PING "\n{\"jsonrpc\":\"2.0\",\"id\":\"last\",\"method\":\"ping\"}\n"
#define PONG "{\"jsonrpc\":\"2.0\",\"id\":\"last\",\"result\":{}}\n"
#define PROGRESS "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\""

static void require_answer(const json_t *answer)
{
    REQUIRE(text_equals(json_text_or(answer, "jsonrpc", NULL), "2.0"));
    /* Only an error may lack its id. */
    REQUIRE(json_object_get(answer, "id")
                ? json_object_size(answer) == 3
                : json_object_size(answer) == 2 && json_object_get(answer, "error"));
    REQUIRE(json_is_object(json_object_get(answer, "result")) ||
            json_text_or(json_object_get(answer, "error"), "message", NULL));
}

static void require_answers(const char *line)
{
    json_auto_t *message = json_read(line, strlen(line), NULL);
    for (size_t i = 0; i < json_array_size(message); i++)
        require_answer(json_array_get(message, i));
    if (!json_array_size(message))
        require_answer(message);
}

static int compare_lines(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

/* A batch is answered by the thread that ends its last call, so the order of lines can vary. */
static void log_sorted(struct buffer *log, char *text)
{
    AUTO_BUFFER lines = BUFFER(GIB);
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        /* Only a slow run has these. */
        if (!text_starts(line, PROGRESS))
            buffer_append(&lines, &line, sizeof line);
    }
    char **sorted = (char **)lines.data;
    size_t count = lines.size / sizeof *sorted;
    REQUIRE(sorted);
    qsort(sorted, count, sizeof *sorted, compare_lines);
    for (size_t i = 0; i < count; i++) {
        require_answers(sorted[i]);
        buffer_printf(log, "%s\n", sorted[i]);
    }
}

static void read_outbox(struct outbox *outbox, struct buffer *text)
{
    AUTO_CLOSE int fd = memfd_create("answers", MFD_CLOEXEC);
    REQUIRE(outbox_send_all(outbox, fd, -1));
    REQUIRE(lseek(fd, 0, SEEK_SET) == 0 && file_read_all(fd, text));
}

static void play(struct buffer *log, const char *data, size_t size, bool cut)
{
    struct session_settings settings = mcp_session_settings(NULL);
    settings.max_sessions = 2;
    settings.starts_on_demand = false;
    AUTO(sessions) *sessions = sessions_new(&settings, NULL);
    REQUIRE(sessions);
    struct mcp_server server;
    mcp_server_init(&server, sessions, SOLE_OWNER, -1);
    /* Small enough for the fuzzer to pass. */
    server.lines = LINES(KIB);
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = cut ? piece_size(data + at, size - at) : size;
        mcp_server_receive(&server, data + at, piece);
    }
    mcp_server_receive(&server, PING, strlen(PING));
    mcp_server_stop(&server);
    AUTO_BUFFER answers = BUFFER(GIB);
    read_outbox(&server.outbox, &answers);
    mcp_server_free(&server);
    REQUIRE(strstr(buffer_text(&answers), PONG) && text_ends(answers.data, "\n") &&
            !text_find_invalid(answers.data, answers.size));
    log_sorted(log, answers.data);
}

void fuzz(const char *data, size_t size)
{
    require_same_when_cut(play, data, size);
    /* A line that is large enough to be abridged is beyond the fuzzer, so any input is. */
    json_auto_t *abridged = ordering_abridge(data, size);
    REQUIRE(ordering_must_follow(abridged, NULL) && ordering_must_follow(NULL, abridged));
}
