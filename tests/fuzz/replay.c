/* Runs a target on each file of a folder, without libFuzzer. */
#include "support/files.h"
#include "tests/fuzz/fuzz.h"

#include <glob.h>

int main(int argc, char **argv)
{
    glob_t cases;
    REQUIRE(argc == 2 && chdir(argv[1]) == 0 && glob("*", 0, NULL, &cases) == 0);
    for (size_t i = 0; i < cases.gl_pathc; i++) {
        AUTO_BUFFER content = BUFFER(MIB);
        REQUIRE(file_read(cases.gl_pathv[i], &content) && content.size);
        /* Of the exact size, so that a sanitizer sees a read past the end. */
        AUTO_FREE char *data = malloc(content.size);
        REQUIRE(data);
        /* As cmocka writes it, so that the cases are counted with the other tests. */
        printf("[ RUN      ] %s\n", cases.gl_pathv[i]);
        fflush(stdout);
        fuzz(memcpy(data, content.data, content.size), content.size);
        printf("[       OK ] %s\n", cases.gl_pathv[i]);
    }
    globfree(&cases);
    return 0;
}
