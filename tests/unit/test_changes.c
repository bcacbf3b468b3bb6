#include "filetree/changes.h"
#include "filetree/own_files.h"
#include "support/clock.h"
#include "support/remove.h"
#include "tests/harness/random.h"
#include "tests/harness/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static struct changes *changes;
/* By the latest block. */
static json_t *deleted, *created;

static void release_changes(void *object)
{
    changes_free(object);
}

/* Returns how many steps it took. */
static int complete_work(void)
{
    int steps = 1;
    while (!changes_advance(changes))
        steps++;
    return steps;
}

static int watch(void)
{
    changes = keep(changes_new(make_folder("work")), release_changes);
    changes_begin_block(changes);
    return complete_work();
}

/* Takes one list, and the empty path that ends it. */
static json_t *take_paths(const char **path)
{
    json_t *list = parse("[]");
    for (; **path; *path += strlen(*path) + 1)
        json_array_append_new(list, json_from_bytes(*path, strlen(*path)));
    ++*path;
    return list;
}

/* Ends a block and begins the next. */
static json_t *finish(void)
{
    struct buffer *paths = new_buffer();
    changes_end_block(changes, NEVER);
    complete_work();
    bool complete = changes_list(changes, paths);
    const char *path = buffer_text(paths);
    json_t *list = take_paths(&path);
    deleted = take_paths(&path);
    created = take_paths(&path);
    changes_begin_block(changes);
    complete_work();
    return keep_json(
        json_pack("{sO sb}", "changed_files", list, "changed_files_complete", complete));
}

#define assert_changed(files)                                                                      \
    assert_json(finish(), format("{'changed_files': %s, 'changed_files_complete': true}", files))

static void move(const char *from, const char *to)
{
    assert_int_equal(rename(in_scratch(from), in_scratch(to)), 0);
}

TEST(created_and_modified_files_are_reported_once)
{
    write_file("work/old", "1");
    write_file("work/d/untouched", "1");
    watch();
    write_file("work/old", "2");
    write_file("work/d/e/f/new", "");
    write_file("work/.env", "");
    assert_changed("['.env', 'd/e/f/new', 'old']");
    assert_changed("[]");
    write_file("work/d/e/f/new", "again");
    assert_changed("['d/e/f/new']");
}

TEST(reading_deleting_and_passing_files_are_not_changes)
{
    write_file("work/read", "1");
    write_file("work/deleted", "1");
    watch();
    read_file("work/read");
    unlink(in_scratch("work/deleted"));
    unlink(write_file("work/passing", "1"));
    assert_changed("[]");
    assert_json(deleted, "['deleted']");
}

TEST(a_file_is_deleted_if_it_was_there_before_the_block_and_is_not_after_it)
{
    const char *const files[] = {"again", "d/e/f", "d2", "gone/x", "moved", "saved", "to-link"};
    for (size_t i = 0; i < COUNT(files); i++)
        write_file(format("work/%s", files[i]), "1");
    make_link("work/link", "again");
    watch();
    unlink(in_scratch("work/again"));
    write_file("work/again", "2");
    move("work/d", "outside");
    remove_tree(in_scratch("work/gone"));
    move("work/moved", "work/new");
    move(write_file("work/saving", "2"), "work/saved");
    unlink(in_scratch("work/saved"));
    move("work/link", "work/to-link");
    assert_changed("['again', 'new']");
    assert_json(deleted, "['d/e/f', 'gone/x', 'moved', 'saved', 'to-link']");
    unlink(in_scratch("work/new"));
    assert_changed("[]");
    assert_json(deleted, "['new']");
}

TEST(only_what_was_not_there_before_the_block_is_created)
{
    const char *const files[] = {"away/x", "back/x", "dated/x", "saved"};
    for (size_t i = 0; i < COUNT(files); i++)
        write_file(format("work/%s", files[i]), "1");
    watch();
    move("work/away", "work/there");
    move("work/back", "work/aside");
    move("work/aside", "work/back");
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = 1}};
    assert_int_equal(utimensat(AT_FDCWD, in_scratch("work/dated"), times, 0), 0);
    move(write_file("work/saving", "2"), "work/saved");
    write_file("work/new/x", "");
    assert_changed("['back/x', 'new/x', 'saved', 'there/x']");
    assert_json(created, "['new', 'new/x', 'there', 'there/x']");
}

TEST(hidden_folders_caches_and_our_own_files_are_left_out)
{
    make_folder("work/.git");
    watch();
    write_file("work/.git/index", "");
    write_file("work/d/.cache/x", "");
    write_file("work/d/__pycache__/m.pyc", "");
    write_file("work/" CODE_FILE_PREFIX "1.py", "");
    write_file("work/cellkeep-3-0123abcd.png", "");
    assert_changed("[]");
}

TEST(links_and_pipes_are_neither_followed_nor_reported)
{
    make_link("work/before", make_folder("outside"));
    watch();
    make_link("work/during", in_scratch("outside"));
    make_link("work/file", write_file("outside/secret", ""));
    make_link("work/loop", ".");
    assert_int_equal(mkfifo(in_scratch("work/pipe"), 0600), 0);
    assert_changed("[]");
}

TEST(a_folder_that_is_swapped_for_a_link_shows_nothing_outside)
{
    make_folder("work/d");
    watch();
    move("work/d", "outside");
    make_link("work/d", in_scratch("outside"));
    write_file("outside/secret", "");
    assert_changed("[]");
}

TEST(a_renamed_folder_is_known_by_its_new_name)
{
    write_file("work/a/sub/f", "");
    watch();
    move("work/a", "work/b");
    assert_changed("['b/sub/f']");
    write_file("work/b/sub/g", "");
    assert_changed("['b/sub/g']");
}

TEST(a_work_directory_that_was_removed_is_watched_anew)
{
    watch();
    remove_tree(in_scratch("work"));
    finish();
    write_file("work/new", "");
    assert_changed("['new']");
}

TEST(odd_names_are_valid_text)
{
    watch();
    write_file("work/a \n\"é\xFF", "");
    assert_changed("['a \\n\\'é" REPLACEMENT_CHARACTER "']");
}

TEST(a_long_list_is_bounded_and_marked)
{
    watch();
    for (int i = 0; i < 1100; i++)
        write_file(format("work/%d", i), "");
    json_t *result = finish();
    assert_in_range(json_array_size(json_object_get(result, "changed_files")), 1, 1000);
    assert_json(json_object_get(result, "changed_files_complete"), "false");
}

TEST(a_large_tree_is_looked_over_in_steps)
{
    for (int i = 0; i < 2000; i++)
        make_folder(format("work/%d", i));
    assert_true(watch() > 1);
    write_file("work/new", "");
    assert_json(json_object_get(finish(), "changed_files"), "['new']");
}

static void writes_are_what_is_reported(void)
{
    static const char *const sorted[] = {"a/b/c/x", "a/b/x", "a/x", "a/y", "b/x", "x", "y"};
    remove_tree(in_scratch("work"));
    watch();
    for (int block = 0; block < 8; block++) {
        if (!random_below(3))
            remove_tree(in_scratch(random_below(2) ? "work/a" : "work/a/b"));
        json_t *written = parse("[]");
        for (size_t i = 0; i < COUNT(sorted); i++) {
            if (random_below(3))
                continue;
            const char *path = format("work/%s", sorted[i]);
            write_file(path, "same size");
            if (random_below(2))
                move(write_file("work/saving", "same size"), path);
            json_array_append_new(written, json_string(sorted[i]));
        }
        assert_changed((char *)keep(json_to_text(written), free));
    }
}

TEST(any_run_of_blocks_reports_just_its_own_writes)
{
    for_seeds(20, writes_are_what_is_reported);
}
