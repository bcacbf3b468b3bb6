#include "executors/gateway/refusals.h"

#include "support/clock.h"
#include "support/lock.h"
#include "support/text.h"

#define MAX_NAMED 3

void refusals_add(struct refusals *refusals, const struct refusal *refusal)
{
    LOCK_SCOPE(&refusals->lock);
    struct refusal *kept = &refusals->latest[refusals->count++ % COUNT(refusals->latest)];
    *kept = *refusal;
    kept->time = clock_now();
}

void refusal_describe(const struct refusal *refusal, struct buffer *text)
{
    const struct target *target = &refusal->target;
    const struct target *missing = *refusal->address.host ? &refusal->address : target;
    buffer_printf(text, "A connection to %s:%d was refused", target->host, target->port);
    if (missing != target)
        buffer_printf(text, ", since %s is not a public address", missing->host);
    buffer_printf(text, "; the user can allow it with --allow-host %s:%d", missing->host,
                  missing->port);
}

static bool is_among(const struct target *target, const struct target *const *others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (target->port == others[i]->port && text_equals(target->host, others[i]->host))
            return true;
    return false;
}

void refusals_tell(struct refusals *refusals, size_t *told, int64_t since, struct buffer *note)
{
    if (*told == refusals->count)
        return;
    LOCK_SCOPE(&refusals->lock);
    size_t end = refusals->count, kept = COUNT(refusals->latest), named_count = 0;
    const struct target *named[MAX_NAMED];
    for (size_t i = end - *told > kept ? end - kept : *told; i < end; i++) {
        const struct refusal *refusal = &refusals->latest[i % kept];
        if (refusal->time < since || is_among(&refusal->target, named, named_count))
            continue;
        if (named_count == MAX_NAMED) {
            buffer_add(note, " Other hosts were refused too.");
            break;
        }
        named[named_count++] = &refusal->target;
        buffer_add(note, " ");
        refusal_describe(refusal, note);
        buffer_add(note, ".");
    }
    *told = end;
}
