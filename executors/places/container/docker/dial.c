#include "executors/places/container/docker/dial.h"

#include "support/certificates.h"
#include "support/clock.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>

#define CONNECT_SECONDS 15L
/* A cut link is known after 20 s, however long the engine may take over a request. */
#define CHECK_LINK_SECONDS 5L
#define CUT_MILLISECONDS 20000

struct dial *dial_new(const struct libcurl *curl, const struct endpoint *endpoint)
{
    AUTO_FREE struct dial *dial = calloc(1, sizeof *dial);
    if (!dial || !(dial->multi = curl->multi_init()))
        return NULL;
    dial->curl = curl;
    dial->listener = dial->listener_file = -1;
    dial->endpoint = *endpoint;
    return TAKE(dial);
}

static void drop_handle(struct dial *dial)
{
    if (!dial->handle)
        return;
    dial->curl->multi_remove_handle(dial->multi, dial->handle);
    dial->curl->easy_cleanup(TAKE(dial->handle));
}

void dial_free(struct dial *dial)
{
    if (!dial)
        return;
    drop_handle(dial);
    dial->curl->multi_cleanup(dial->multi);
    ssh_end(&dial->ssh, NULL);
    close_descriptor(&dial->listener);
    close_descriptor(&dial->listener_file);
    free(dial);
}

static bool listen_in(struct dial *dial, const char *folder)
{
    AUTO_FREE char *own = text_format("%s/cellkeep-ssh-XXXXXX", folder);
    if (!own || !mkdtemp(own))
        return false;
    AUTO_CLOSE int inside = open(own, O_PATH | O_CLOEXEC);
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", inside);
    close_descriptor(&dial->listener);
    dial->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (dial->listener >= 0 &&
        bind(dial->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(dial->listener, 1) == 0)
        dial->listener_file = open(address.sun_path, O_PATH | O_CLOEXEC);
    unlink(address.sun_path);
    rmdir(own);
    return dial->listener_file >= 0;
}

/* Some versions of libcurl, such as 7.88, cannot take a socket that is connected already. So it
 * connects to one that only this process can name, and each connection gets an ssh. */
static void lead_to_ssh(struct dial *dial, CURL *handle)
{
    const char *given = getenv("TMPDIR");
    if (dial->listener_file < 0 && !(given && listen_in(dial, given)) && !listen_in(dial, "/tmp"))
        dial->ssh.failure = errno;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", dial->listener_file);
    dial->curl->easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, path);
}

static void join_to_ssh(struct dial *dial)
{
    AUTO_CLOSE int stream =
        dial->listener < 0 ? -1 : accept4(dial->listener, NULL, NULL, SOCK_CLOEXEC);
    if (stream >= 0)
        ssh_start(&dial->ssh, &dial->endpoint.ssh, !dial->is_for_stream, stream);
}

static int set_socket_up(void *data, curl_socket_t socket, curlsocktype purpose)
{
    (void)purpose;
    const struct dial *dial = data;
    if (!dial->is_for_stream)
        setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){CUT_MILLISECONDS}, sizeof(int));
    return CURL_SOCKOPT_OK;
}

static void set_tls(const struct dial *dial, CURL *handle)
{
    const struct libcurl *curl = dial->curl;
    const struct endpoint *endpoint = &dial->endpoint;
    curl->easy_setopt(handle, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (endpoint->tls.skips_verify) {
        curl->easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 0L);
        curl->easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    /* The engine's own authority stands in place of the system's, not beside them. A libcurl that
     * came in the wheel does not know where this system keeps those. */
    const char *authority =
        *endpoint->tls.authority ? endpoint->tls.authority : certificates_of_system();
    if (authority) {
        curl->easy_setopt(handle, CURLOPT_CAINFO, authority);
        curl->easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    if (*endpoint->tls.certificate && *endpoint->tls.key) {
        curl->easy_setopt(handle, CURLOPT_SSLCERT, endpoint->tls.certificate);
        curl->easy_setopt(handle, CURLOPT_SSLKEY, endpoint->tls.key);
        /* Without one, OpenSSL would ask at the terminal. */
        curl->easy_setopt(handle, CURLOPT_KEYPASSWD, "");
    }
}

CURL *dial_prepare(struct dial *dial, const char *path)
{
    const struct libcurl *curl = dial->curl;
    const struct endpoint *endpoint = &dial->endpoint;
    drop_handle(dial);
    AUTO_FREE char *url = text_format("%s%s", endpoint->url, path);
    CURL *handle = dial->handle = url ? curl->easy_init() : NULL;
    if (!handle)
        return NULL;
    *dial->failure = '\0';
    curl->easy_setopt(handle, CURLOPT_URL, url);
    curl->easy_setopt(handle, CURLOPT_ERRORBUFFER, dial->failure);
    curl->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(handle, CURLOPT_PROXY, "");
    curl->easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl->easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl->easy_setopt(handle, CURLOPT_MAXAGE_CONN, (long)INT_MAX);
    curl->easy_setopt(handle, CURLOPT_TCP_NODELAY, 1L);
    curl->easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, (long)!dial->is_for_stream);
    curl->easy_setopt(handle, CURLOPT_TCP_KEEPIDLE, CHECK_LINK_SECONDS);
    curl->easy_setopt(handle, CURLOPT_TCP_KEEPINTVL, CHECK_LINK_SECONDS);
    curl->easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, libcurl_open_socket);
    curl->easy_setopt(handle, CURLOPT_SOCKOPTFUNCTION, set_socket_up);
    curl->easy_setopt(handle, CURLOPT_SOCKOPTDATA, dial);
    if (*endpoint->ssh.host)
        lead_to_ssh(dial, handle);
    else if (endpoint->address.any.sa_family == AF_UNIX)
        curl->easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, endpoint->address.local.sun_path);
    else if (endpoint->tls.is_on)
        set_tls(dial, handle);
    return handle;
}

static curl_off_t bytes_moved(const struct dial *dial)
{
    curl_off_t sent = 0, received = 0;
    dial->curl->easy_getinfo(dial->handle, CURLINFO_SIZE_UPLOAD_T, &sent);
    dial->curl->easy_getinfo(dial->handle, CURLINFO_SIZE_DOWNLOAD_T, &received);
    return sent + received;
}

struct attempt {
    struct dial *dial;
    int64_t patience;
    const atomic_bool *abandoned;
    int64_t moved_at;
    curl_off_t moved;
};

static bool goes_on(void *data)
{
    struct attempt *attempt = data;
    join_to_ssh(attempt->dial);
    if (bytes_moved(attempt->dial) != attempt->moved) {
        attempt->moved = bytes_moved(attempt->dial);
        attempt->moved_at = clock_now();
    }
    return !(attempt->abandoned && *attempt->abandoned) &&
           clock_now() - attempt->moved_at <= attempt->patience;
}

CURLcode dial_perform(struct dial *dial, int64_t patience, const atomic_bool *abandoned)
{
    struct attempt attempt = {dial, patience, abandoned, clock_now()};
    return libcurl_perform(dial->multi, dial->handle, goes_on, &attempt);
}
