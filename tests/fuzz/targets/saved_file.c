/* A saved session is refused by name, or is unpacked with nothing outside the work directory. The
 * input is tried as the file, and as the archive inside it, which a checksum would else shield. */
#include "executors/saving/report.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/remove.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* With more, the socket could fill. */
#define LARGEST_INPUT (100 * KIB)

static char *work_dir;

static int check_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)type;
    AUTO_FREE char *real = S_ISLNK(status->st_mode) ? realpath(path, NULL) : strdup(path);
    REQUIRE(!place->level || !real || text_starts(real, work_dir));
    REQUIRE(!(status->st_mode & (S_ISUID | S_ISGID)));
    return 0;
}

static void resume(const char *data, size_t size)
{
    char root[] = "/tmp/fuzz-saved-XXXXXX";
    int pair[2];
    REQUIRE(mkdtemp(root) && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    AUTO_CLOSE int kernel = pair[1];
    CLEANUP(saved_file_free) struct saved_file file;
    saved_file_init(&file);
    file.path = text_format("%s/saved", root);
    file.work_dir = work_dir = text_format("%s/work", root);
    file.secrets = json_pack("{ss}", "KEY", "a secret value");
    file.socket = pair[0];
    REQUIRE(folder_make(work_dir, 0700) && file_create(AT_FDCWD, file.path, 0600, data, size));

    AUTO(cellkeep_error) *error = NULL;
    cellkeep_status status = saved_file_open(&file, &error);
    /* A small file can hold much, and nobody reads the socket. */
    if (status == CELLKEEP_OK && file.member.size > LARGEST_INPUT)
        shutdown(kernel, SHUT_RD);
    if (status == CELLKEEP_OK && text_starts(file.member.path, PACKAGES_PREFIX))
        status = saved_file_send_packages(&file, &error);
    if (status == CELLKEEP_OK)
        status = saved_file_send_variables(&file, &error);
    REQUIRE(status == CELLKEEP_OK || status == CELLKEEP_CANCELLED ||
            strstr(cellkeep_error_message(error), file.path));
    json_auto_t *report = report_of_resume(&file, &(struct kernel_answers){0}, work_dir);
    const char *note = json_text_or(report, "note", "");
    REQUIRE(*note && is_plain_text(note, strlen(note)));
    unlink(file.path);
    nftw(root, check_entry, 16, FTW_PHYS);
    remove_tree(root);
}

void fuzz(const char *data, size_t size)
{
    if (size > LARGEST_INPUT)
        return;
    resume(data, size);
    /* A frame with a window of 128 KiB, no checksum, and one block that is not compressed. */
    uint32_t block = (uint32_t)size << 3 | 1;
    unsigned char head[] = {0x28, 0xB5, 0x2F, 0xFD, 0, 7 << 3, block, block >> 8, block >> 16};
    AUTO_BUFFER frame = BUFFER(MIB);
    REQUIRE(buffer_append(&frame, head, sizeof head) && buffer_append(&frame, data, size));
    resume(frame.data, frame.size);
}
