#include "executors/gateway/proxy.h"

#include "executors/gateway/plain_http.h"
#include "executors/gateway/tunnel.h"

#include <string.h>

/* A name that is not allowed is not even resolved, since a look-up could carry data out. */
static void carry_out(struct client *client, struct request *request)
{
    if (!rules_allow(&client->policy->rules, &request->target)) {
        struct refusal refusal = {request->target};
        AUTO_BUFFER reason = BUFFER(2 * KIB);
        refusals_add(client->refusals, &refusal);
        refusal_describe(&refusal, &reason);
        client_answer(client, 403, buffer_text(&reason));
    } else if (request->path) {
        plain_http_serve(client, request);
    } else {
        tunnel_serve(client, &request->target, true);
    }
}

/* 0 if none comes. */
static size_t await_head(struct client *client)
{
    const struct buffer *input = &client->input;
    int64_t deadline = clock_now() + CLIENT_PATIENCE;
    size_t searched = 0, size = 0;
    while (!size && client_read(client, deadline)) {
        size = request_head_size(input->data + searched, input->size - searched);
        if (!size && input->size > 3)
            searched = input->size - 3;
    }
    if (!size && input->size == input->ceiling)
        client_answer(client, 431, "the request's head is too large");
    return size ? searched + size : 0;
}

void proxy_serve(struct client *client)
{
    client->input = BUFFER(MAX_HEAD_SIZE);
    size_t size = await_head(client);
    AUTO_BUFFER head = BUFFER(MAX_HEAD_SIZE);
    if (size && buffer_append(&head, client->input.data, size)) {
        buffer_drop_front(&client->input, size);
        struct request request;
        const char *fault = request_parse(&request, head.data, size);
        if (fault)
            client_answer(client, 400, fault);
        else
            carry_out(client, &request);
    }
    client_linger(client);
    buffer_free(&client->input);
}
