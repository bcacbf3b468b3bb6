#include "filetree/draft.h"
#include "tests/harness/scratch.h"

#include <errno.h>
#include <sys/stat.h>

static int put(const char *path, int how, const char *text)
{
    struct draft draft;
    draft_open(&draft, make_folder("work"), path, how);
    draft_write(&draft, text, strlen(text));
    return draft_finish(&draft);
}

static unsigned mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(in_scratch(path), &status), 0);
    return status.st_mode & 07777;
}

TEST(a_new_file_gets_the_mode_given_and_a_replaced_one_keeps_its_own)
{
    assert_int_equal(put("a/key", 0600, "one"), 0);
    assert_int_equal(mode_of("work/a/key"), 0600);
    assert_int_equal(put("a/key", 0666, "two"), 0);
    assert_int_equal(mode_of("work/a/key"), 0600);
    assert_int_equal(put("a/key", 0666 | DRAFT_UNLESS_PRESENT, "three"), 0);
    assert_text(read_file("work/a/key"), "two");
    assert_text(list_folder("work/a"), "key ");
}

TEST(nothing_is_written_through_a_link_or_above_the_root)
{
    make_link("work/key", in_scratch("elsewhere"));
    make_link("work/up", scratch());
    assert_int_equal(put("key", 0600, "secret"), ELOOP);
    assert_int_equal(put("up/elsewhere", 0600, "secret"), ENOTDIR);
    assert_int_equal(put("../elsewhere", 0600, "secret"), EXDEV);
    assert_int_equal(put(in_scratch("elsewhere"), 0600, "secret"), EXDEV);
    assert_false(exists("elsewhere"));
}
