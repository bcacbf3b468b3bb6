/* The steps as a table in which side branches are indented under the step that they began from. */
#include "sessions/listings.h"

#include "support/json.h"
#include "support/text.h"

#define DEEPEST_INDENT 6
#define NONE SIZE_MAX

struct place_in_tree {
    size_t parent, first_child, next_sibling;
    /* The child that goes on at the same depth: that towards the present, or else the latest. */
    size_t heir;
};

struct tree {
    const json_t *steps;
    json_int_t present;
    struct place_in_tree *places;
    json_t *rows;
};

static json_int_t number_at(const json_t *steps, size_t place, const char *member)
{
    return json_integer_value(json_object_get(json_array_get(steps, place), member));
}

/* A step whose parent is not listed hangs from the first. */
static size_t find_parent(const json_t *steps, size_t place)
{
    json_int_t parent = number_at(steps, place, "parent");
    while (place && number_at(steps, --place, "step") != parent)
        continue;
    return place;
}

static void link_places(struct tree *tree)
{
    size_t count = json_array_size(tree->steps), present = 0;
    struct place_in_tree *places = tree->places;
    for (size_t i = 0; i < count; i++)
        places[i] = (struct place_in_tree){find_parent(tree->steps, i), NONE, NONE, NONE};
    for (size_t i = count; --i;) {
        struct place_in_tree *parent = &places[places[i].parent];
        places[i].next_sibling = parent->first_child;
        parent->first_child = i;
        parent->heir = parent->heir == NONE ? i : parent->heir;
        present = number_at(tree->steps, i, "step") == tree->present ? i : present;
    }
    places[present].heir = NONE;
    for (size_t i = present; i; i = places[i].parent)
        places[places[i].parent].heir = i;
}

static json_t *plain_text(const char *text)
{
    AUTO_BUFFER plain = BUFFER(MIB);
    listing_add_name(&plain, text);
    return json_string(buffer_text(&plain));
}

static json_t *describe_changes(const json_t *step)
{
    AUTO_BUFFER text = BUFFER(MIB);
    const json_t *labels = json_object_get(step, "labels");
    buffer_add(&text, json_text_or(step, "changes", ""));
    for (size_t i = 0; i < json_array_size(labels); i++)
        if (json_is_text(json_array_get(labels, i)))
            buffer_printf(&text, "%scheckpoint '%s'", text.size ? "; " : "",
                          json_string_value(json_array_get(labels, i)));
    return plain_text(buffer_text(&text));
}

static void add_row(struct tree *tree, size_t place, int depth)
{
    const json_t *step = json_array_get(tree->steps, place);
    json_int_t number = number_at(tree->steps, place, "step");
    const char *status = json_text_or(step, "status", ""),
               *effect = json_text_or(step, "effect", "");
    int indent = 2 * (depth < DEEPEST_INDENT ? depth : DEEPEST_INDENT);
    json_array_append_new(
        tree->rows,
        json_pack("{so sO? so ss so so}", "step",
                  json_sprintf("%*s%lld%s", indent, "", number, number == tree->present ? "*" : ""),
                  "parent", json_object_get(step, "parent"), "status",
                  text_equals(effect, "kept") ? json_string(status)
                                              : json_sprintf("%s, %s", status, effect),
                  "held", json_is_true(json_object_get(step, "held")) ? "yes" : "no", "code",
                  plain_text(json_text_or(step, "first_line", "")), "changes",
                  describe_changes(step)));
}

static void add_branch(struct tree *tree, size_t place, int depth)
{
    const struct place_in_tree *places = tree->places;
    for (; place != NONE; place = places[place].heir) {
        add_row(tree, place, depth);
        for (size_t i = places[place].first_child; i != NONE; i = places[i].next_sibling)
            if (i != places[place].heir)
                add_branch(tree, i, depth + 1);
    }
}

void listing_history(struct buffer *out, const json_t *answer)
{
    const json_t *steps = json_object_get(answer, "steps");
    json_auto_t *rows = json_array();
    AUTO_FREE struct place_in_tree *places = calloc(json_array_size(steps) + 1, sizeof *places);
    struct tree tree = {steps, json_integer_value(json_object_get(answer, "present")), places,
                        rows};
    if (!places || !json_array_size(steps))
        return;
    link_places(&tree);
    add_branch(&tree, 0, 0);
    listing_table(out, rows,
                  (const char *[]){"step", "parent", "status", "held", "code", "changes", NULL});
    json_int_t omitted = json_integer_value(json_object_get(answer, "omitted"));
    buffer_add(out, "* is the present step.");
    if (omitted)
        buffer_printf(out, " %lld earlier ones are not listed.", omitted);
    buffer_add(out, "\n");
}

void listing_rollback(struct buffer *out, const json_t *answer)
{
    json_int_t step = json_integer_value(json_object_get(answer, "step"));
    json_int_t left = json_integer_value(json_object_get(answer, "left"));
    const char *label = json_text_or(answer, "label", NULL);
    if (label)
        buffer_printf(out, "Rolled back to %s.\n", label);
    else
        buffer_printf(out, "Rolled back to step %lld.\n", step);
    if (!label && left != step)
        buffer_printf(out,
                      json_is_true(json_object_get(answer, "left_is_held"))
                          ? "A rollback to step %lld undoes this.\n"
                          : "Step %lld could not be held, so this cannot be undone.\n",
                      left);
    listing_not_restored(out, answer);
}
