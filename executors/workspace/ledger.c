#include "executors/workspace/ledger.h"

#include "filetree/tree.h"
#include "support/json.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* A walk may show all that there was as gone, and as much that is new. */
#define MAX_FINDINGS (2 * MAX_COPIED_ENTRIES + 1)
#define MAX_FINDINGS_SIZE (64 * MIB)

struct ledger {
    atomic_uint users, generation;
    atomic_bool is_locked;
    /* By path, each a string that holds a struct versions. */
    json_t *records;
    struct copy_rules rules;
};

struct ledger *ledger_new(const struct file_rules *rules)
{
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (!ledger)
        return NULL;
    ledger_share(ledger);
    if ((ledger->records = json_object()) && copy_rules_init(&ledger->rules, rules))
        return ledger;
    ledger_release(ledger);
    return NULL;
}

struct ledger *ledger_share(struct ledger *ledger)
{
    ledger->users++;
    return ledger;
}

void ledger_release(struct ledger *ledger)
{
    if (ledger && --ledger->users == 0) {
        json_decref(ledger->records);
        copy_rules_free(&ledger->rules);
        free(ledger);
    }
}

unsigned ledger_generation(const struct ledger *ledger)
{
    return ledger->generation;
}

/* Not a mutex, since a cancel must end the wait. */
struct ledger *ledger_lock(struct ledger *ledger, const struct transfer *transfer)
{
    for (; !transfer->stop; usleep(1000))
        if (!atomic_exchange(&ledger->is_locked, true))
            return ledger;
    return NULL;
}

void ledger_unlock(struct ledger **ledger)
{
    if (*ledger) {
        (*ledger)->generation++;
        (*ledger)->is_locked = false;
    }
}

struct copy_rules *ledger_rules(struct ledger *ledger)
{
    return &ledger->rules;
}

size_t ledger_count(const struct ledger *ledger)
{
    return json_object_size(ledger->records);
}

static struct versions versions_of(const struct ledger *ledger, const char *path, size_t size)
{
    struct versions versions = {{VERSION_GONE, VERSION_GONE}};
    const char *record = json_string_value(json_member(ledger->records, path, size));
    if (record)
        memcpy(&versions, record, sizeof versions);
    return versions;
}

struct versions ledger_get(const struct ledger *ledger, const char *path)
{
    return versions_of(ledger, path, strlen(path));
}

/* The size of the path of the folder that holds the first `size` bytes of `path`. */
static size_t parent_size(const char *path, size_t size)
{
    const char *slash = memrchr(path, '/', size);
    return slash ? (size_t)(slash - path) : 0;
}

static void record(struct ledger *ledger, const char *path, size_t size, struct versions versions)
{
    AUTO_FREE char *key = strndup(path, size);
    json_object_set_new_nocheck(ledger->records, key,
                                json_stringn_nocheck((const char *)&versions, sizeof versions));
}

void ledger_set(struct ledger *ledger, const char *path, uint64_t here, uint64_t far)
{
    size_t size = strlen(path);
    if (here == VERSION_GONE && far == VERSION_GONE)
        json_object_del(ledger->records, path);
    else
        record(ledger, path, size, (struct versions){{here, far}});
    /* What is at both ends has its folders at both. */
    while (here != VERSION_GONE && far != VERSION_GONE && (size = parent_size(path, size)) &&
           !json_member(ledger->records, path, size))
        record(ledger, path, size, (struct versions){{VERSION_FOLDER, VERSION_FOLDER}});
}

bool ledger_has_parent(const struct ledger *ledger, const char *path)
{
    size_t size = parent_size(path, strlen(path));
    return !size || versions_of(ledger, path, size).at[HERE_SIDE] == VERSION_FOLDER;
}

static bool store(struct findings *findings, const struct file_entry *entry)
{
    AUTO_BUFFER bytes = BUFFER(CHUNK_SIZE);
    struct file_entry nameless = *entry;
    nameless.path = "";
    entry_write(&bytes, &nameless);
    findings->bytes += bytes.size + strlen(entry->path);
    if (!findings->entries)
        findings->entries = json_object();
    return !bytes.failed &&
           json_object_set_new_nocheck(findings->entries, entry->path,
                                       json_stringn_nocheck(bytes.data, bytes.size)) == 0;
}

bool findings_add(void *findings, const struct file_entry *entry)
{
    struct findings *self = findings;
    return store(self, entry) && json_object_size(self->entries) <= MAX_FINDINGS &&
           self->bytes <= MAX_FINDINGS_SIZE;
}

static struct file_entry unpack(const json_t *stored, const char *path)
{
    struct file_entry entry;
    entry_parse(json_string_value(stored), json_string_length(stored), &(size_t){0}, &entry);
    entry.path = path;
    return entry;
}

/* A walk gives all that is in a folder that it gives, unless it failed there. */
static bool is_shown_gone(const struct findings *findings, const char *path)
{
    if (json_object_get(findings->entries, path))
        return false;
    for (size_t size = strlen(path); size;) {
        size = parent_size(path, size);
        const json_t *above = json_member(findings->entries, path, size);
        if (above)
            return unpack(above, "").kind != ENTRY_FAILED;
    }
    return false;
}

static bool touches_a_folder(const struct findings *findings, const struct ledger *ledger)
{
    const char *path;
    json_t *stored;
    json_object_foreach(findings->entries, path, stored) {
        struct versions known = ledger_get(ledger, path);
        if (!*path || known.at[HERE_SIDE] == VERSION_FOLDER || known.at[FAR_SIDE] == VERSION_FOLDER)
            return true;
    }
    return false;
}

bool findings_reduce(struct findings *findings, const struct ledger *ledger, enum side side)
{
    const char *path;
    json_t *value;
    void *next;
    if (!findings->entries)
        return true;
    if (touches_a_folder(findings, ledger)) {
        json_object_foreach(ledger->records, path, value) {
            struct file_entry gone = entry_of_failure(path, ENOENT);
            if (is_shown_gone(findings, path) && !store(findings, &gone))
                return false;
        }
    }
    json_object_foreach_safe(findings->entries, next, path, value) {
        struct file_entry entry = unpack(value, path);
        if (*path ? entry.version == ledger_get(ledger, path).at[side] : entry.kind != ENTRY_FAILED)
            json_object_del(findings->entries, path);
    }
    findings->paths = json_sorted_keys(findings->entries);
    findings->count = findings->paths ? json_object_size(findings->entries) : 0;
    return findings->paths;
}

struct file_entry findings_get(const struct findings *findings, size_t index)
{
    const char *path = findings->paths[index];
    return unpack(json_object_get(findings->entries, path), path);
}

void findings_free(struct findings *findings)
{
    json_decref(findings->entries);
    free(findings->paths);
    *findings = (struct findings){0};
}
