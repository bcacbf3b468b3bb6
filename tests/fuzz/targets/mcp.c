/* Whatever an MCP client sends, it gets lines of JSON-RPC, the same however the input is cut, and
 * the server goes on. No session gets as far as starting, so no code runs. */
#include "servers/mcp/server.h"
#include "tests/fuzz/fuzz.h"

#define PING "\n{\"jsonrpc\":\"2.0\",\"id\":\"last\",\"method\":\"ping\"}\n"
#define PONG "{\"jsonrpc\":\"2.0\",\"id\":\"last\",\"result\":{}}\n"

static void require_answer(const json_t *answer)
{
    REQUIRE(text_equals(json_text_or(answer, "jsonrpc", NULL), "2.0"));
    REQUIRE(json_object_get(answer, "id") && json_object_size(answer) == 3);
    REQUIRE(json_is_object(json_object_get(answer, "result")) ||
            json_text_or(json_object_get(answer, "error"), "message", NULL));
}

static void require_answers(const struct buffer *answers)
{
    REQUIRE(text_ends(buffer_text(answers), PONG) &&
            !text_find_invalid(answers->data, answers->size));
    for (const char *line = answers->data, *end; (end = strchr(line, '\n')); line = end + 1) {
        json_auto_t *message = json_read(line, (size_t)(end - line), NULL);
        for (size_t i = 0; i < json_array_size(message); i++)
            require_answer(json_array_get(message, i));
        if (!json_array_size(message))
            require_answer(message);
    }
}

static void play(struct buffer *answers, const char *data, size_t size, bool cut)
{
    struct server server;
    server_init(&server, NULL, 2);
    /* Small enough for the fuzzer to pass. */
    server.lines = LINES(KIB);
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = cut ? piece_size(data + at, size - at) : size;
        server_receive(&server, data + at, piece);
    }
    server_receive(&server, PING, strlen(PING));
    buffer_append(answers, server.outbox.text.data, server.outbox.text.size);
    server_free(&server);
    require_answers(answers);
}

void fuzz(const char *data, size_t size)
{
    require_same_when_cut(play, data, size);
}
