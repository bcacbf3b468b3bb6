#include "executors/limits/account.h"

#include "executors/model/options.h"
#include "support/bell.h"
#include "support/lock.h"
#include "support/text.h"

#include <sys/param.h>

/* A session at rest grows by less than this. */
#define LEAST_GAIN (4 * (int64_t)MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct account *accounts;

bool account_read(struct account *account, const cellkeep_options *options)
{
    static const cellkeep_option own[] = {
        [MEMORY] = CELLKEEP_OPTION_MEMORY, [DISK] = CELLKEEP_OPTION_DISK};
    const json_t *shared = options_shared_limits(options);
    const char *owner = json_string_value(json_object_get(shared, "owner"));
    *account = (struct account){.owner = owner ? strdup(owner) : NULL, .bell = -1};
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const json_t *given = json_object_get(shared, resource_name(resource));
        int64_t *limits = account->limits[resource];
        limits[SCOPE_PLACE] = (int64_t)cellkeep_options_number(options, own[resource]);
        limits[SCOPE_OWNER] = json_integer_value(json_object_get(given, "each_owner"));
        limits[SCOPE_ALL] = json_integer_value(json_object_get(given, "total"));
        account->is_required[resource] = json_is_true(json_object_get(given, "is_required"));
    }
    return !owner || account->owner;
}

void account_free(struct account *account)
{
    free(TAKE(account->owner));
}

int64_t account_limit(const struct account *account, enum resource resource)
{
    int64_t lowest = 0;
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        int64_t limit = account->limits[resource][scope];
        if (limit && (!lowest || limit < lowest))
            lowest = limit;
    }
    return lowest;
}

void account_join(struct account *account)
{
    LOCK_SCOPE(&lock);
    account->next = accounts;
    accounts = account;
}

void account_leave(struct account *account)
{
    LOCK_SCOPE(&lock);
    struct account **at = &accounts;
    while (*at && *at != account)
        at = &(*at)->next;
    if (*at)
        *at = account->next;
}

void account_set_memory(struct account *account, int64_t used, bool has_offers)
{
    LOCK_SCOPE(&lock);
    account->has_offers = has_offers;
    account->used[MEMORY] = used;
    if (account->is_settling || used < account->level)
        account->level = used;
    account->is_settling = false;
}

void account_settle(struct account *account)
{
    LOCK_SCOPE(&lock);
    account->level = account->used[MEMORY];
    account->is_settling = true;
}

void account_set_disk(struct account *account, int64_t temporary, int64_t lasting, int64_t own)
{
    LOCK_SCOPE(&lock);
    account->used[DISK] = temporary;
    account->own_disk = own;
    for (struct account *each = accounts; each; each = each->next)
        if (text_equals(each->owner, account->owner))
            each->lasting = lasting;
}

static int64_t use_of_owner(const struct account *account, enum resource resource)
{
    int64_t used = resource == DISK ? account->lasting : 0;
    for (const struct account *each = accounts; each; each = each->next)
        if (text_equals(each->owner, account->owner))
            used += each->used[resource];
    return used;
}

static bool is_owners_first(const struct account *account)
{
    const struct account *each = accounts;
    while (each && !text_equals(each->owner, account->owner))
        each = each->next;
    return each == account;
}

struct everyone {
    int64_t used, owners;
};

static struct everyone use_of_all(enum resource resource)
{
    struct everyone all = {0};
    for (const struct account *each = accounts; each; each = each->next)
        if (each->owner && is_owners_first(each)) {
            all.used += use_of_owner(each, resource);
            all.owners++;
        }
    return all;
}

static int64_t room_in(const struct account *account, enum resource resource, enum scope scope)
{
    int64_t limit = account->limits[resource][scope];
    if (scope == SCOPE_PLACE)
        return limit - (resource == DISK ? account->own_disk : account->used[resource]);
    int64_t owners_use = use_of_owner(account, resource);
    if (scope == SCOPE_OWNER)
        return limit - owners_use;
    struct everyone all = use_of_all(resource);
    if (resource == MEMORY)
        return limit - all.used;
    /* Files stay, so whatever the others have taken, an owner may have an even share. */
    return MAX(limit - all.used, limit / MAX(all.owners, 1) - owners_use);
}

static struct standing find_standing(const struct account *account, enum resource resource)
{
    struct standing tightest = {.room = INT64_MAX};
    /* One that is passed comes before any that is wider. */
    for (enum scope scope = 0; scope < SCOPE_COUNT && tightest.room >= 0; scope++) {
        int64_t limit = account->limits[resource][scope];
        int64_t room = limit ? room_in(account, resource, scope) : INT64_MAX;
        if (room < tightest.room)
            tightest = (struct standing){room, limit, scope};
    }
    return tightest;
}

struct standing account_standing(const struct account *account, enum resource resource)
{
    LOCK_SCOPE(&lock);
    return find_standing(account, resource);
}

static int64_t gain_of(const struct account *account)
{
    int64_t gain = account->used[MEMORY] - account->level;
    return gain < LEAST_GAIN ? 0 : gain;
}

/* One that has offers, or else the one that has grown most: its block can be undone, where one at
 * rest did nothing wrong. */
static bool goes_before(const struct account *one, const struct account *other)
{
    if (one->has_offers != other->has_offers)
        return one->has_offers;
    int64_t lead = gain_of(one) - gain_of(other);
    return lead > 0 || (lead == 0 && one->used[MEMORY] > other->used[MEMORY]);
}

static const struct account *find_offender(const struct account *account, enum scope scope)
{
    const struct account *found = account;
    for (const struct account *each = accounts; each; each = each->next) {
        bool shares =
            scope == SCOPE_ALL ? each->owner != NULL : text_equals(each->owner, account->owner);
        if (shares && goes_before(each, found))
            found = each;
    }
    return found;
}

bool account_must_free_memory(const struct account *account)
{
    LOCK_SCOPE(&lock);
    struct standing standing = find_standing(account, MEMORY);
    if (standing.room >= 0 || standing.scope == SCOPE_PLACE)
        return standing.room < 0;
    const struct account *offender = find_offender(account, standing.scope);
    if (offender != account)
        bell_ring(offender->bell);
    return offender == account;
}
