#include "executors/gateway/gateway.h"

#include "executors/gateway/proxy.h"
#include "executors/gateway/tunnel.h"
#include "executors/link/inlet.h"
#include "executors/link/link.h"
#include "support/bell.h"
#include "support/curl.h"
#include "support/text.h"
#include "support/thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>

/* Below the ports that Linux hands out, and no common server's. */
#define FIRST_PROXY_PORT 31280
#define MAX_PORTS 64
/* A connection takes up to five descriptors, and the caller needs some for itself. */
#define DESCRIPTORS_FOR_EACH 8
/* However many the process's other places have. */
#define ASSURED_CONNECTIONS 8
#define RETRY_MS 20

struct entrance {
    struct inlet inlet;
    /* Where it leads; NULL for the proxy. */
    const struct target *target;
};

struct gateway {
    /* The places that need it; and those, with its threads, that need this memory. */
    atomic_uint users, holders;
    atomic_uint threads;
    atomic_bool is_shared;
    /* Rung for them to end, and by the last that does. Neither is ever cleared. */
    int stop, ended;
    struct policy policy;
    struct refusals refusals;
    int proxy_port;
    struct entrance entrances[1 + MAX_PORTS];
    size_t entrance_count;
};

struct admission {
    struct gateway *gateway;
    const struct target *target;
    int fd;
};

static atomic_uint connections_in_process;

static bool start_thread(struct gateway *gateway, void *(*run)(void *), void *data)
{
    pthread_t thread;
    gateway->holders++;
    gateway->threads++;
    if (thread_start(&thread, run, data))
        return pthread_detach(thread) == 0;
    gateway->threads--;
    gateway->holders--;
    return false;
}

static void end_thread(struct gateway *gateway)
{
    if (--gateway->threads == 0)
        bell_ring(gateway->ended);
    gateway_free(gateway);
}

static void *serve(void *data)
{
    struct admission admission = *(struct admission *)data;
    free(data);
    struct gateway *gateway = admission.gateway;
    struct client client = {admission.fd, gateway->stop, &gateway->policy, &gateway->refusals};
    if (admission.target)
        tunnel_serve(&client, admission.target, false);
    else
        proxy_serve(&client);
    /* Unlike close, shutdown works even if a fork of the caller holds a copy. */
    shutdown(client.fd, SHUT_RDWR);
    close(client.fd);
    connections_in_process--;
    end_thread(gateway);
    return NULL;
}

static bool has_room(const struct gateway *gateway)
{
    struct rlimit limit;
    if (gateway->threads <= ASSURED_CONNECTIONS)
        return true;
    return gateway->threads <= MAX_CONNECTIONS && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           connections_in_process < limit.rlim_cur / DESCRIPTORS_FOR_EACH;
}

/* False if it has to wait for room. */
static bool admit(struct gateway *gateway, struct entrance *entrance)
{
    if (!has_room(gateway))
        return false;
    int fd = inlet_accept(&entrance->inlet);
    if (fd < 0)
        return errno == EAGAIN;
    struct admission *admission = malloc(sizeof *admission);
    connections_in_process++;
    if (admission) {
        *admission = (struct admission){gateway, entrance->target, fd};
        if (start_thread(gateway, serve, admission))
            return true;
    }
    connections_in_process--;
    free(admission);
    close(fd);
    return false;
}

static void close_entrances(struct gateway *gateway)
{
    while (gateway->entrance_count)
        inlet_close(&gateway->entrances[--gateway->entrance_count].inlet);
}

static void *admit_all(void *data)
{
    struct gateway *gateway = data;
    struct pollfd waits[1 + COUNT(gateway->entrances)] = {{gateway->stop, POLLIN}};
    for (size_t i = 0; i < gateway->entrance_count; i++)
        waits[1 + i] = (struct pollfd){inlet_fd(&gateway->entrances[i].inlet), POLLIN};
    while (poll(waits, 1 + gateway->entrance_count, -1) < 0 || !waits[0].revents)
        for (size_t i = 0; i < gateway->entrance_count; i++)
            if (waits[1 + i].revents && !admit(gateway, &gateway->entrances[i]))
                poll(waits, 1, RETRY_MS);
    close_entrances(gateway);
    end_thread(gateway);
    return NULL;
}

static cellkeep_status add_entrance(struct gateway *gateway, struct link *link, int port,
                                    const struct target *target, cellkeep_error **error)
{
    if (gateway->entrance_count == COUNT(gateway->entrances))
        return fail(error, CELLKEEP_INVALID, "--allow-host takes %d ports of 127.0.0.1 at most",
                    MAX_PORTS);
    struct entrance *entrance = &gateway->entrances[gateway->entrance_count++];
    char name[9];
    text_random(name, sizeof name);
    entrance->target = target;
    return inlet_open(&entrance->inlet, link, name, port, error);
}

static cellkeep_status open_gateway(struct gateway *gateway, struct link *link, const json_t *given,
                                    cellkeep_error **error)
{
    if (!libcurl_load(error))
        return CELLKEEP_UNAVAILABLE;
    TRY(policy_read(&gateway->policy, link->options, given, link->outer[WORK_FOLDER], error));
    const struct rules *rules = &gateway->policy.rules;
    while (rules_find_port(rules, gateway->proxy_port))
        gateway->proxy_port++;
    TRY(add_entrance(gateway, link, gateway->proxy_port, NULL, error));
    for (size_t i = 0; i < rules->count; i++) {
        const struct target *target = &rules->list[i].target;
        if (rules_find_port(rules, target->port) == &rules->list[i])
            TRY(add_entrance(gateway, link, target->port, target, error));
    }
    if ((gateway->stop = bell_new()) < 0 || (gateway->ended = bell_new()) < 0 ||
        !start_thread(gateway, admit_all, gateway))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot serve --allow-host");
    return CELLKEEP_OK;
}

struct gateway *gateway_new(struct link *link, const json_t *given, cellkeep_error **error)
{
    struct gateway *gateway = malloc(sizeof *gateway);
    if (!gateway) {
        fail_memory(error);
        return NULL;
    }
    *gateway = (struct gateway){
        .users = 1,
        .holders = 1,
        .stop = -1,
        .ended = -1,
        .refusals = {.lock = PTHREAD_MUTEX_INITIALIZER},
        .proxy_port = FIRST_PROXY_PORT,
    };
    if (open_gateway(gateway, link, given, error) != CELLKEEP_OK)
        gateway_free(TAKE(gateway));
    return gateway;
}

const struct policy *gateway_policy(const struct gateway *gateway)
{
    return &gateway->policy;
}

struct refusals *gateway_refusals(struct gateway *gateway)
{
    return &gateway->refusals;
}

int gateway_proxy_port(const struct gateway *gateway)
{
    return gateway->proxy_port;
}

struct gateway *gateway_share(struct gateway *gateway)
{
    gateway->is_shared = true;
    gateway->users++;
    gateway->holders++;
    return gateway;
}

bool gateway_is_shared(const struct gateway *gateway)
{
    return gateway->is_shared;
}

bool gateway_release(struct gateway *gateway)
{
    if (--gateway->users > 0)
        return false;
    bell_ring(gateway->stop);
    return true;
}

bool gateway_await(struct gateway *gateway, struct loop *loop, int64_t deadline)
{
    return loop_await(loop, gateway->ended, deadline);
}

void gateway_free(struct gateway *gateway)
{
    if (!gateway || --gateway->holders > 0)
        return;
    close_entrances(gateway);
    close_descriptor(&gateway->stop);
    close_descriptor(&gateway->ended);
    policy_free(&gateway->policy);
    free(gateway);
}
