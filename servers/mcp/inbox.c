#include "servers/mcp/inbox.h"

#include "servers/mcp/ordering.h"
#include "support/lock.h"
#include "support/thread.h"

/* Parsing this much takes a millisecond or two. */
#define MAX_SIZE_AT_ONCE (128 * KIB)
#define MAX_DEFERRED_SIZE (256 * MIB)
#define MAX_DEFERRED_COUNT 1000

struct deferred_line {
    struct deferred_line *next;
    struct lines line;
    json_t *abridged;
};

void inbox_init(struct inbox *inbox, void (*serve)(void *data, const struct lines *line),
                void *data)
{
    *inbox = (struct inbox){.serve = serve,
                            .data = data,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
}

/* NULL once the inbox is closing and empty. */
static struct deferred_line *await_first(struct inbox *inbox)
{
    LOCK_SCOPE(&inbox->lock);
    while (!inbox->deferred && !inbox->is_closing)
        pthread_cond_wait(&inbox->changed, &inbox->lock);
    return inbox->deferred;
}

static void *serve_deferred(void *data)
{
    struct inbox *inbox = data;
    for (struct deferred_line *first; (first = await_first(inbox));) {
        inbox->serve(inbox->data, &first->line);
        pthread_mutex_lock(&inbox->lock);
        inbox->deferred = first->next;
        inbox->count--;
        inbox->size -= first->line.text.size;
        pthread_cond_broadcast(&inbox->changed);
        pthread_mutex_unlock(&inbox->lock);
        lines_free(&first->line);
        json_decref(first->abridged);
        free(first);
    }
    return NULL;
}

static bool has_deferred(struct inbox *inbox)
{
    LOCK_SCOPE(&inbox->lock);
    return inbox->deferred;
}

static bool must_follow_deferred(struct inbox *inbox, const json_t *abridged)
{
    LOCK_SCOPE(&inbox->lock);
    for (const struct deferred_line *each = inbox->deferred; each; each = each->next)
        if (ordering_must_follow(abridged, each->abridged))
            return true;
    return false;
}

/* Takes both over. Without a thread or memory it waits until the line may be served at once, and
 * returns false. */
static bool defer(struct inbox *inbox, const struct lines *line, json_t *abridged)
{
    if (!inbox->has_thread)
        inbox->has_thread = thread_start(&inbox->thread, serve_deferred, inbox);
    struct deferred_line *entry = inbox->has_thread ? malloc(sizeof *entry) : NULL;
    LOCK_SCOPE(&inbox->lock);
    while (inbox->deferred &&
           (!entry || inbox->size > MAX_DEFERRED_SIZE || inbox->count == MAX_DEFERRED_COUNT))
        pthread_cond_wait(&inbox->changed, &inbox->lock);
    if (!entry)
        return false;
    *entry = (struct deferred_line){.line = *line, .abridged = abridged};
    struct deferred_line **end = &inbox->deferred;
    while (*end)
        end = &(*end)->next;
    *end = entry;
    inbox->count++;
    inbox->size += line->text.size;
    pthread_cond_broadcast(&inbox->changed);
    return true;
}

void inbox_add(struct inbox *inbox, struct lines line)
{
    /* One that is over the limit is refused unread. */
    bool is_large = line.text.size > MAX_SIZE_AT_ONCE;
    if (!line.text.failed && (is_large || has_deferred(inbox))) {
        json_t *abridged = ordering_abridge(buffer_text(&line.text), line.text.size);
        if ((is_large || must_follow_deferred(inbox, abridged)) && defer(inbox, &line, abridged))
            return;
        json_decref(abridged);
    }
    inbox->serve(inbox->data, &line);
    lines_free(&line);
}

void inbox_close(struct inbox *inbox)
{
    pthread_mutex_lock(&inbox->lock);
    inbox->is_closing = true;
    pthread_cond_broadcast(&inbox->changed);
    pthread_mutex_unlock(&inbox->lock);
    if (inbox->has_thread)
        pthread_join(inbox->thread, NULL);
    inbox->has_thread = false;
}
