#include "support/files.h"
#include "support/remove.h"
#include "tests/harness/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

TEST(reading_stops_at_the_ceiling)
{
    struct buffer *content = new_buffer();
    content->ceiling = 4;
    assert_true(file_read(write_file("four", "1234"), content));
    assert_text(buffer_text(content), "1234");
    buffer_free(content);
    assert_false(file_read(write_file("five", "12345"), content));
    assert_int_equal(errno, EFBIG);
    assert_false(file_read("/dev/zero", content));
    assert_int_equal(errno, EFBIG);
}

TEST(creating_follows_no_link)
{
    make_link("link", in_scratch("target"));
    assert_false(file_create(AT_FDCWD, in_scratch("link"), 0600, "x", 1));
    assert_false(exists("target"));
}

TEST(a_path_below_a_folder_cannot_leave_it)
{
    make_link("root/out", make_folder("outside"));
    AUTO_CLOSE int root = open(in_scratch("root"), O_PATH | O_CLOEXEC);
    const char *name, *paths[] = {"out/f", "out/new/f", "../f", "a/../../f", "/f", "..", "a/", ""};
    for (size_t i = 0; i < COUNT(paths); i++)
        REQUIRE(folder_open_parent(root, paths[i], true, &name) < 0, "opened %s", paths[i]);
    assert_text(list_folder("outside"), "");

    AUTO_CLOSE int parent = folder_open_parent(root, "a//b/f", true, &name);
    assert_true(file_create(parent, name, 0600, "x", 1));
    assert_text(read_file("root/a/b/f"), "x");
}

TEST(removing_takes_locked_folders_and_follows_no_link)
{
    write_file("outside/precious", "x");
    write_file("tree/locked/deep/file", "x");
    make_link("tree/locked/link", in_scratch("outside"));
    make_link("top", in_scratch("outside"));
    assert_int_equal(chmod(in_scratch("tree/locked"), 0), 0);
    remove_tree(in_scratch("tree"));
    remove_tree(in_scratch("top"));
    assert_false(exists("tree") || exists("top"));
    assert_text(list_folder("outside"), "precious ");
}
