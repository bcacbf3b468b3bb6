/* However an image is changed on the disk, a kernel gets only bytes that were saved, in their
 * order. The input is the image, and then says which of the file's bytes to change, and where to
 * cut it. */
#include "executors/saving/saved_file.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/remove.h"
#include "support/text.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <sys/socket.h>

/* With more, a socket could fill. */
#define LARGEST_INPUT (50 * KIB)
#define ARCHIVE_END 100

struct change {
    uint16_t offset;
    unsigned char bits, cuts;
};

/* Returns the kernel's end of the socket. */
static int prepare(struct saved_file *file)
{
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    saved_file_init(file);
    file->path = strdup("saved");
    file->header = json_pack("{ss}", "salt", "0123");
    file->socket = pair[0];
    return pair[1];
}

static void save(int fd, const char *data, size_t size)
{
    CLEANUP(saved_file_free) struct saved_file file;
    int kernel = prepare(&file);
    REQUIRE(file_write_all(kernel, data, size) && close(kernel) == 0);
    file.draft.fd = dup(fd);
    file.archive_end = ARCHIVE_END;
    lseek(fd, ARCHIVE_END, SEEK_SET);
    REQUIRE(saved_file_receive_image(&file, NULL) == CELLKEEP_OK && !*file.why_no_image);
    REQUIRE(preface_write(fd, &file.preface));
}

/* Returns whether the image was taken for whole. */
static bool resume(int fd, const char *data, size_t size)
{
    CLEANUP(saved_file_free) struct saved_file file;
    AUTO_CLOSE int kernel = prepare(&file);
    file.fd = dup(fd);
    file.preface = preface_read(fd);
    bool is_whole = saved_file_check_image(&file, false, NULL) == CELLKEEP_OK &&
                    !*file.why_no_image && saved_file_send_image(&file, NULL) == CELLKEEP_OK;
    close_descriptor(&file.socket);
    AUTO_BUFFER got = BUFFER(MIB);
    REQUIRE(file_read_all(kernel, &got) && got.size == (is_whole ? size : 0));
    REQUIRE(!got.size || memcmp(got.data, data, size) == 0);
    return is_whole;
}

static void apply(int fd, struct change change)
{
    off_t offset = change.offset % (lseek(fd, 0, SEEK_END) + 1);
    unsigned char byte;
    if (change.cuts == 0xFF)
        REQUIRE(ftruncate(fd, offset) == 0);
    else if (pread(fd, &byte, 1, offset) == 1)
        REQUIRE(pwrite(fd, &(unsigned char){byte ^ change.bits}, 1, offset) == 1);
}

void fuzz(const char *data, size_t size)
{
    char home[] = "/tmp/fuzz-image-XXXXXX";
    if (size > LARGEST_INPUT)
        return;
    REQUIRE(mkdtemp(home) && setenv("XDG_STATE_HOME", home, 1) == 0);
    AUTO_CLOSE int fd = memfd_create("saved", MFD_CLOEXEC);
    save(fd, data, size);
    REQUIRE(resume(fd, data, size));
    for (size_t at = 0; at < 16 && at + sizeof(struct change) <= size;
         at += sizeof(struct change)) {
        struct change change;
        memcpy(&change, data + at, sizeof change);
        apply(fd, change);
        resume(fd, data, size);
    }
    remove_tree(home);
}
