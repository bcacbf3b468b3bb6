#include "sessions/scene.h"

#include "sessions/private.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

#include <sys/param.h>

#define LIVE_TEXT_SIZE (32 * KIB)
#define MOST_LIVE_DISPLAYS 8
#define LARGEST_LIVE_DISPLAY (2 * MIB)
/* Making a display's JSON takes time, so it is done only for a session that is being watched. */
#define WATCHED_FOR (5 * SECOND)
#define LONGEST_CODE (64 * KIB)
#define LONGEST_OUTLINE 160
/* For one look. */
#define MOST_OUTLINES 2000
#define MOST_BYTES_READ (8 * MIB)
#define MOST_WHOLES 25
#define LARGEST_WHOLE (32 * KIB)

void scene_init(struct scene *scene)
{
    *scene = (struct scene){
        .epoch = clock_now() / (MILLISECOND / 1000),
        .live_lock = PTHREAD_MUTEX_INITIALIZER,
        .text = BUFFER(2 * LIVE_TEXT_SIZE),
        .index_lock = PTHREAD_MUTEX_INITIALIZER,
        .offsets = BUFFER(GIB),
    };
}

void scene_free(struct scene *scene)
{
    buffer_free(&scene->text);
    buffer_free(&scene->offsets);
    json_decref(scene->displays);
    json_decref(scene->persons_steps);
    pthread_mutex_destroy(&scene->live_lock);
    pthread_mutex_destroy(&scene->index_lock);
}

/* ---- The session's thread ---- */

static void clear_output(struct scene *scene)
{
    buffer_resize(&scene->text, 0);
    json_array_clear(scene->displays);
    scene->text_version++;
    scene->displays_version++;
}

void scene_begin_block(struct scene *scene)
{
    LOCK_SCOPE(&scene->live_lock);
    clear_output(scene);
    scene->began_at = clock_now();
}

void session_replace_block(struct session *session, struct call *call, cellkeep_block *block)
{
    LOCK_SCOPE(&session->sessions->lock);
    cellkeep_block_free(call->block);
    call->block = block;
}

void scene_note_persons_step(struct scene *scene, size_t step)
{
    AUTO_FREE char *key = text_format("%zu", step);
    LOCK_SCOPE(&scene->live_lock);
    if (!scene->persons_steps)
        scene->persons_steps = json_object();
    json_object_set_new(scene->persons_steps, key, json_true());
}

void scene_begin_again(struct scene *scene)
{
    LOCK_SCOPE(&scene->live_lock);
    json_object_clear(scene->persons_steps);
    scene->epoch++;
}

static void add_text(struct scene *scene, const char *text, size_t size)
{
    size_t kept = MIN(size, LIVE_TEXT_SIZE);
    LOCK_SCOPE(&scene->live_lock);
    if (scene->text.size + kept > 2 * LIVE_TEXT_SIZE)
        buffer_drop_front(&scene->text, scene->text.size + kept - LIVE_TEXT_SIZE);
    buffer_append(&scene->text, text + size - kept, kept);
    scene->text_version++;
}

static void add_display(struct scene *scene, const char *json)
{
    if (!json || strlen(json) > LARGEST_LIVE_DISPLAY)
        return;
    LOCK_SCOPE(&scene->live_lock);
    if (!scene->displays)
        scene->displays = json_array();
    json_array_append_new(scene->displays, json_string_nocheck(json));
    if (json_array_size(scene->displays) > MOST_LIVE_DISPLAYS)
        json_array_remove(scene->displays, 0);
    scene->displays_version++;
}

void scene_see(struct session *session, cellkeep_event *event)
{
    struct scene *scene = &session->scene;
    cellkeep_event_type type = cellkeep_event_get_type(event);
    if (type == CELLKEEP_EVENT_STDOUT || type == CELLKEEP_EVENT_STDERR) {
        size_t size;
        const char *text = cellkeep_event_text(event, &size);
        add_text(scene, text, size);
    } else if (type == CELLKEEP_EVENT_CLEAR) {
        LOCK_SCOPE(&scene->live_lock);
        clear_output(scene);
    } else if ((type == CELLKEEP_EVENT_DISPLAY || type == CELLKEEP_EVENT_UPDATE) &&
               session->looked_at && clock_now() < session->looked_at + WATCHED_FOR) {
        add_display(scene, cellkeep_event_json(event));
    }
}

/* ---- A watcher's thread ---- */

static json_t *cut_text(const char *text, size_t size, size_t longest)
{
    return json_from_bytes(text, size <= longest ? size : text_whole_size(text, longest));
}

static json_t *result_of(const struct record_entry *entry)
{
    return json_read(entry->text + entry->code_size, entry->size - entry->code_size, NULL);
}

static bool is_persons_step(struct scene *scene, const json_t *step)
{
    AUTO_FREE char *key = text_format("%lld", json_integer_value(step));
    LOCK_SCOPE(&scene->live_lock);
    return json_object_get(scene->persons_steps, key);
}

static json_t *outline(struct scene *scene, const struct record_entry *entry)
{
    const char *kind = record_kind_name(entry->kind);
    if (entry->kind != RECORD_BLOCK)
        return json_pack("{ss so}", "kind", kind, "text",
                         cut_text(entry->text, entry->size, 4 * KIB));
    json_auto_t *result = result_of(entry);
    json_t *step = json_object_get(result, "index");
    return json_pack("{ss so sO* sO* sO* sO* sb}", "kind", kind, "text",
                     cut_text(entry->text, entry->code_size, LONGEST_OUTLINE), "step", step,
                     "parent", json_object_get(result, "parent"), "status",
                     json_object_get(result, "status"), "effect", json_object_get(result, "effect"),
                     "is_persons", is_persons_step(scene, step));
}

static json_t *whole(const struct record_entry *entry)
{
    return json_pack("{so ss? so?}", "code", json_from_bytes(entry->text, entry->code_size),
                     "language", entry->language, "result", result_of(entry));
}

/* With the index's lock held. The index has where each entry ends, as far as any has been read. */
static bool read_entry(struct session *session, size_t number, struct buffer *storage,
                       struct record_entry *entry)
{
    struct scene *scene = &session->scene;
    if (scene->indexed_epoch != scene->epoch) {
        scene->indexed_epoch = scene->epoch;
        buffer_free(&scene->offsets);
    }
    size_t count = scene->offsets.size / sizeof(size_t), offset = 0;
    if (number > count)
        return false;
    if (number)
        memcpy(&offset, scene->offsets.data + (number - 1) * sizeof offset, sizeof offset);
    size_t end = session->record.size;
    storage->ceiling = end;
    /* What is read while the record begins again may be anything. */
    if (offset >= end || !record_read(&session->record, &offset, storage, entry) ||
        scene->indexed_epoch != scene->epoch)
        return false;
    return number < count || buffer_append(&scene->offsets, &offset, sizeof offset);
}

/* These are the entries that a watcher shows, and each request would cost its browser more than a
 * block costs the session. */
static void add_newest_wholes(struct session *session, size_t first, json_t *outlines,
                              struct buffer *storage)
{
    size_t count = json_array_size(outlines);
    struct record_entry entry;
    for (size_t i = count - MIN(count, MOST_WHOLES); i < count; i++)
        if (read_entry(session, first + i, storage, &entry) && entry.kind == RECORD_BLOCK &&
            entry.size <= LARGEST_WHOLE)
            json_object_set_new(json_array_get(outlines, i), "whole", whole(&entry));
}

static void add_outlines(struct session *session, const struct scene_seen *seen, json_t *look)
{
    struct scene *scene = &session->scene;
    LOCK_SCOPE(&scene->index_lock);
    json_int_t epoch = scene->epoch, first = seen->epoch == epoch ? seen->entries : 0;
    json_t *outlines = json_array();
    AUTO_BUFFER storage = BUFFER(0);
    struct record_entry entry;
    size_t count = 0, bytes = 0;
    bool has_room = true;
    while (has_room && read_entry(session, (size_t)first + count, &storage, &entry)) {
        json_array_append_new(outlines, outline(scene, &entry));
        bytes += entry.size;
        has_room = ++count < MOST_OUTLINES && bytes < MOST_BYTES_READ;
    }
    if (has_room)
        add_newest_wholes(session, (size_t)first, outlines, &storage);
    json_object_update_new(look, json_pack("{sI sI so sb sb}", "epoch", epoch, "first", first,
                                           "entries", outlines, "has_more", !has_room, "is_cut",
                                           (bool)session->record.incomplete));
}

static json_t *describe_block(const struct call *call)
{
    if (!call || !call->block)
        return NULL;
    size_t size;
    const char *code = cellkeep_block_code(call->block, &size);
    return json_pack("{sI so sb ss? sb}", "number", (json_int_t)call->number, "code",
                     cut_text(code, size, LONGEST_CODE), "is_cut", size > LONGEST_CODE, "language",
                     cellkeep_block_language(call->block), "is_persons", call->is_persons);
}

static void add_live_output(struct scene *scene, const struct scene_seen *seen, json_t *running)
{
    LOCK_SCOPE(&scene->live_lock);
    json_object_update_new(running,
                           json_pack("{sI sI sI}", "text_version", scene->text_version,
                                     "displays_version", scene->displays_version, "duration_ms",
                                     (json_int_t)((clock_now() - scene->began_at) / MILLISECOND)));
    if (seen->text_version != scene->text_version)
        json_object_set_new(running, "text",
                            json_from_bytes(buffer_text(&scene->text), scene->text.size));
    /* The strings are shared and never changed, so the block does not wait for a copy. */
    if (seen->displays_version != scene->displays_version)
        json_object_set_new(running, "displays",
                            scene->displays ? json_copy(scene->displays) : json_array());
}

json_t *session_look(struct session *session, const struct scene_seen *seen)
{
    json_t *look = json_object();
    add_outlines(session, seen, look);
    pthread_mutex_lock(&session->sessions->lock);
    json_t *running = describe_block(session->running);
    json_object_update_new(look, json_pack("{sI sb so?}", "step", (json_int_t)session->scene.step,
                                           "hold", session->is_held, "held",
                                           describe_block(hold_first_kept(session))));
    pthread_mutex_unlock(&session->sessions->lock);
    if (running)
        add_live_output(&session->scene, seen, running);
    json_object_set_new(look, "running", running ? running : json_null());
    return look;
}

json_t *session_look_at_entry(struct session *session, json_int_t epoch, size_t number)
{
    LOCK_SCOPE(&session->scene.index_lock);
    AUTO_BUFFER storage = BUFFER(0);
    struct record_entry entry;
    if (epoch != session->scene.epoch || !read_entry(session, number, &storage, &entry))
        return NULL;
    return whole(&entry);
}
