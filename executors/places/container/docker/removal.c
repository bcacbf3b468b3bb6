#include "executors/places/container/docker/removal.h"

#include "support/clock.h"

#define RETRY_MICROSECONDS 10000

static size_t ignore_body(char *data, size_t one, size_t size, void *user)
{
    (void)data;
    (void)user;
    return one * size;
}

/* The answer's HTTP status, or 0. */
static long send_once(const struct removal *removal, struct dial *dial, int64_t patience)
{
    long status = 0;
    CURL *handle = dial_prepare(dial, removal->path);
    dial->curl->easy_setopt(handle, CURLOPT_CUSTOMREQUEST, removal->method);
    dial->curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, ignore_body);
    if (dial_perform(dial, patience, NULL) == CURLE_OK)
        dial->curl->easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

bool removal_perform(const struct removal *removal, struct dial *dial, int64_t patience)
{
    int64_t give_up = clock_now() + patience, surely_made = 0;
    while (*removal->path) {
        long status = send_once(removal, dial, give_up - clock_now());
        if (!surely_made)
            surely_made = clock_now() + removal->creation_ms * MILLISECOND;
        /* 409: the engine is removing it already. Waiting for that makes a stop mean "gone". */
        if (status && status != 409 && (status != 404 || clock_now() >= surely_made))
            break;
        if (!status || clock_now() > give_up)
            return false;
        usleep(RETRY_MICROSECONDS);
    }
    return true;
}
