#include "executors/places/container/docker/explain.h"

#include "support/text.h"

#include <errno.h>

static const char *advice_for_ssh(const char *said)
{
    static const char *const advice[][2] = {
        {"Host key verification failed", "; check its host key, and accept it by running ssh once"},
        {"Permission denied (", "; cellkeep asks for no password, so use a key or an agent"},
        {"not found", "; the far side needs the docker command on its PATH"},
        {"dial unix", "; the user there needs a running engine, and the right to use it"},
    };
    for (size_t i = 0; i < COUNT(advice); i++)
        if (strstr(said, advice[i][0]))
            return advice[i][1];
    return "";
}

/* Its lines become one, and nothing from the far side reaches a terminal as a control. */
static void flatten(struct buffer *said)
{
    size_t kept = 0;
    for (size_t i = 0; i < said->size; i++)
        if ((unsigned char)said->data[i] > ' ')
            said->data[kept++] = said->data[i];
        else if (kept && said->data[kept - 1] != ' ')
            said->data[kept++] = ' ';
    while (kept && strchr(" .", said->data[kept - 1]))
        kept--;
    if (said->size)
        buffer_resize(said, kept);
}

static cellkeep_status explain_ssh(struct dial *dial, cellkeep_error **error)
{
    const char *name = dial->endpoint.name;
    if ((errno = dial->ssh.failure))
        return fail_errno(error, CELLKEEP_UNAVAILABLE,
                          "cannot run the ssh program, which the Docker engine at %s needs", name);
    AUTO_BUFFER said = BUFFER(600);
    ssh_end(&dial->ssh, &said);
    flatten(&said);
    if (!said.size)
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_UNAVAILABLE, "cannot reach the Docker engine at %s: %s%s", name,
                said.data, advice_for_ssh(said.data));
}

static cellkeep_status explain_tls(const struct dial *dial, CURLcode code, const char *reason,
                                   cellkeep_error **error)
{
    const struct endpoint *endpoint = &dial->endpoint;
    const char *name = endpoint->name;
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "cannot verify the certificate of the Docker engine at %s with %s (%s)", name,
                    *endpoint->tls.authority ? endpoint->tls.authority : "the system's authorities",
                    reason);
    if (code == CURLE_SSL_CERTPROBLEM)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "cannot use the certificate %s with its key, which must have no password (%s)",
                    endpoint->tls.certificate, reason);
    /* Under TLS 1.3 a refusal comes after the handshake, and may be overtaken by a reset. */
    bool has_certificate = *endpoint->tls.certificate && *endpoint->tls.key;
    if (strstr(reason, "alert") || (!dial->was_answered && code != CURLE_SSL_CONNECT_ERROR))
        return fail(error, CELLKEEP_UNAVAILABLE, "the Docker engine at %s %s%s (%s)", name,
                    has_certificate ? "does not accept the certificate "
                                    : "wants a certificate, and cert.pem or key.pem is missing",
                    has_certificate ? endpoint->tls.certificate : "", reason);
    if (code == CURLE_SSL_CONNECT_ERROR)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the Docker engine at %s does not answer in TLS; check the port (%s)", name,
                    reason);
    return CELLKEEP_OK;
}

cellkeep_status explain_no_answer(struct dial *dial, CURLcode code, cellkeep_error **error)
{
    const struct endpoint *endpoint = &dial->endpoint;
    const char *reason = *dial->failure ? dial->failure : dial->curl->easy_strerror(code);
    if (code == CURLE_OUT_OF_MEMORY)
        return fail_memory(error);
    if (*endpoint->ssh.host)
        TRY(explain_ssh(dial, error));
    if (code == CURLE_COULDNT_CONNECT && endpoint->address.any.sa_family == AF_UNIX &&
        access(endpoint->address.local.sun_path, W_OK) < 0 && errno == EACCES)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "no permission to use the Docker engine at %s; join the docker group, or use "
                    "rootless Docker",
                    endpoint->name);
    if (code == CURLE_COULDNT_CONNECT && endpoint->address_size)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "no Docker engine is running at %s; start it, or set DOCKER_HOST",
                    endpoint->name);
    if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST)
        return fail(error, CELLKEEP_UNAVAILABLE, "cannot reach the Docker engine at %s (%s)",
                    endpoint->name, reason);
    if (endpoint->tls.is_on && code != CURLE_OPERATION_TIMEDOUT)
        TRY(explain_tls(dial, code, reason, error));
    return fail(error, CELLKEEP_UNAVAILABLE, "the Docker engine at %s %s (%s)", endpoint->name,
                dial->was_answered ? "stopped answering" : "does not answer", reason);
}
