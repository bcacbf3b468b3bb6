/* What code gets to see, and what it and other users cannot make the client do. */
#include "tests/harness/session.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <zmq.h>

static void release_paths(void *found)
{
    globfree(found);
    free(found);
}

static const glob_t *find_paths(const char *pattern)
{
    glob_t *found = keep(calloc(1, sizeof *found), release_paths);
    REQUIRE(glob(in_scratch(pattern), 0, NULL, found) == 0, "nothing matches %s", pattern);
    return found;
}

static const char *connection_file(void)
{
    if (profile_shares_folders())
        return find_paths("tmp/*/run/*.json")->gl_pathv[0];
    const char *kernel =
        json_object_iter_key(json_object_iter(find_processes("-f /run/cellkeep/")));
    return find_paths(format("/proc/%s/root/run/cellkeep/*.json", kernel))->gl_pathv[0];
}

static json_t *read_connection(void)
{
    return keep_json(json_loads(read_file(connection_file()), 0, NULL));
}

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {AF_UNIX};
    assert_true(strlen(path) < sizeof address.sun_path);
    memcpy(address.sun_path, path, strlen(path));
    return address;
}

TEST(secrets_in_the_environment_stay_out_unless_passed)
{
    set_env("API_TOKEN", "secret");
    set_env("PASSED", "yes");
    set_env("TZ", "Asia/Tokyo");
    const char *code = "import os; print(*map(os.getenv, ['API_TOKEN', 'PASSED', 'SET', 'TZ']))";
    cellkeep_executor *executor = start(SETTINGS("env=PASSED", "env=SET=a=b $c"));
    assert_prints(executor, code, "None yes a=b $c Asia/Tokyo");
    assert_printed(run_in(executor, "sh", "echo \"[$API_TOKEN]\" $PASSED"), "[] yes");
    assert_prints(start(SETTINGS("inherit-env")), code, "secret yes None Asia/Tokyo");
}

/* A folder that code knows the path of, and that the client must leave as it is. */
static const char *make_outside(void)
{
    write_file("outside/precious", "precious");
    return in_scratch("outside");
}

static void assert_outside_untouched(const char *listing)
{
    assert_text(list_folder("outside"), listing);
    assert_text(read_file("outside/precious"), "precious");
}

TEST(links_in_the_work_and_output_directories_are_not_followed)
{
    const char *outside = make_outside();
    cellkeep_executor *executor = start(SETTINGS(format("output-dir=%s", in_scratch("work/out"))));
    const cellkeep_result *result =
        run(executor,
            format("import os; outside = '%s'\n"
                   "os.symlink(outside, 'folder'); os.symlink(outside + '/precious', 'f.py')\n"
                   "os.symlink(outside + '/new', 'dangling.py')\n"
                   "os.rename('out', 'moved'); os.symlink(outside, 'out')",
                   outside));
    assert_null(cellkeep_result_changed_file(result, 0));

    assert_true(cellkeep_result_truncated(run(executor, "print('z' * 10 ** 5)")));
    const char *names[] = {"folder/precious", "folder/sub/new.py", "f.py", "dangling.py"};
    for (size_t i = 0; profile_has(COMMAND) && i < COUNT(names); i++)
        assert_ends(run(executor, format("# filename: %s\n", names[i])), "error 1 none");
    if (profile_has(KERNEL))
        assert_runs(executor, "display({'image/svg+xml': '<svg/>'}, raw=True)");
    cellkeep_executor_stop(executor);
    assert_outside_untouched("precious ");
}

TEST(links_in_a_temporary_work_directory_are_removed_and_not_followed)
{
    cellkeep_executor *executor = start(SETTINGS("work-dir", "temporary-work-dir"));
    assert_printed(
        run_in(executor, "sh",
               format("mkdir -p a/b; ln -s %1$s link; ln -s %1$s a/b/link; chmod 0 a/b a",
                      make_outside())),
        "");
    cellkeep_executor_stop(executor);
    assert_outside_untouched("precious ");
}

TEST_ON(KERNEL, links_in_the_socket_directory_are_not_followed)
{
    const char *outside = make_outside();
    AUTO_CLOSE int decoy = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = address_of(in_scratch("outside/decoy"));
    assert_int_equal(bind(decoy, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(decoy, 8), 0);

    cellkeep_executor *executor = start(SETTINGS("start-timeout=20"));
    const char *plant = format(
        "import os, pathlib, shutil\n"
        "for path in list(pathlib.Path('%s').parent.iterdir()):\n"
        "    target = '' if path.is_dir() else '/decoy' if path.is_socket() else '/precious'\n"
        "    shutil.rmtree(path) if path.is_dir() else path.unlink()\n"
        "    path.symlink_to('%s' + target)\n"
        "import time; os.closerange(3, 999); time.sleep(0.3); os._exit(1)",
        json_text_or(read_connection(), "ip", ""), outside);
    assert_int_equal(cellkeep_result_outcome(run(executor, plant)), CELLKEEP_OUTCOME_DIED);
    /* The session may be beyond repair now. What counts is what the client does about it. */
    cellkeep_executor_restart(executor, NULL);
    cellkeep_result_free(cellkeep_executor_execute(executor, new_block("sh", "true"), NULL));
    cellkeep_executor_stop(executor);
    assert_outside_untouched("decoy precious ");
    assert_true(accept(decoy, NULL, NULL) < 0 && errno == EAGAIN);
}

TEST_ON(KERNEL, the_key_is_fresh_and_shows_in_no_command_line_environment_or_log)
{
    const char *wait = READY "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\n";
    struct child *client =
        spawn_command(SETTINGS("--json", "--keep-going", "-c", wait, "-c", CRASH));
    WAIT_FOR(exists("work/ready"), PATIENCE, "%s", read_file(client->log));
    const char *key = json_text_or(read_connection(), "key", ""), *pid;
    assert_true(strlen(key) >= 32);
    struct stat file;
    assert_int_equal(stat(connection_file(), &file), 0);
    assert_int_equal(file.st_mode & 077, 0);
    json_t *command, *processes = find_processes("");
    assert_true(json_object_size(processes) >= 3);
    json_object_foreach(processes, pid, command) {
        assert_lacks(json_string_value(command), key);
        assert_lacks(process_file((pid_t)strtol(pid, NULL, 10), "environ"), key);
    }
    write_file("work/go", "");
    assert_int_equal(child_wait(client), 139);
    assert_lacks(read_file(client->log), key);

    cellkeep_executor *executor = start(NULL);
    assert_string_not_equal(json_text_or(read_connection(), "key", ""), key);
    key = json_text_or(read_connection(), "key", "");
    assert_lacks(keep(cellkeep_executor_describe(executor), free), key);
    const char *container = json_text_or(describe(executor), "container", NULL);
    if (profile_has(KUBERNETES))
        assert_lacks(output_of(ARGV("sh", "-c", "$0 get pod $1 -o json && $0 logs $1",
                                    profile_cluster("admin"), container)),
                     key);
    else if (container)
        assert_lacks(output_of(ARGV("sh", "-c", "docker inspect $0 && { docker logs $0; true; }",
                                    container)),
                     key);
}

/* Whether a user with no tie to this one can open the file, or connect to the socket. */
static bool stranger_reaches(const char *path)
{
    uid_t stranger = 61000;
    while (getpwuid(stranger))
        stranger++;
    struct sockaddr_un address = address_of(path);
    pid_t pid = fork();
    if (pid == 0) {
        if (setgroups(0, NULL) || setgid(stranger) || setuid(stranger))
            _exit(2);
        _exit(open(path, O_RDONLY) >= 0 ||
              connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address,
                      sizeof address) == 0);
    }
    int status = child_wait(&(struct child){pid, "/dev/null"});
    assert_in_range(status, 0, 1);
    return status;
}

TEST_ON(KERNEL, another_user_reaches_no_kernel)
{
    if (geteuid() != 0)
        skip_for_lack_of("root, to become another user");
    assert_int_equal(chmod(scratch(), 0755) | chmod(in_scratch("tmp"), 01777), 0);
    assert_true(stranger_reaches(write_file("public", "")));
    mode_t usual = umask(0);
    start(NULL);
    if (profile_has(DOCKER))
        start(SETTINGS("user=12345:12345"));
    umask(usual);
    const glob_t *inside = find_paths("tmp/*/run/*");
    assert_true(inside->gl_pathc >= (profile_shares_folders() ? 6 : 5));
    for (size_t i = 0; i < inside->gl_pathc; i++)
        REQUIRE(!stranger_reaches(inside->gl_pathv[i]), "reached %s", inside->gl_pathv[i]);
}

TEST_ON(HOST | KERNEL, over_tcp_a_kernel_listens_on_loopback_alone)
{
    assert_prints(start(SETTINGS("transport=tcp")), "print(1)", "1");
    const char *sockets = read_file("/proc/net/tcp"), *name;
    json_t *port, *connection = read_connection();
    assert_text(json_text_or(connection, "transport", NULL), "tcp");
    json_object_foreach(connection, name, port) {
        if (!text_ends(name, "_port"))
            continue;
        unsigned number = (unsigned)json_integer_value(port);
        assert_has(sockets, format(" 0100007F:%04X 00000000:0000 0A", number));
        assert_lacks(sockets, format(" 00000000:%04X ", number));
    }
}

static void close_socket(void *socket)
{
    zmq_close(socket);
}

static void end_context(void *context)
{
    zmq_ctx_term(context);
}

/* With NULL, it is what anyone can do who finds the port. */
static void *subscribe(void *context, const char *kernel_key)
{
    void *socket = keep(zmq_socket(context, ZMQ_SUB), close_socket);
    char public[41], secret[41];
    assert_int_equal(zmq_curve_keypair(public, secret), 0);
    if (kernel_key)
        assert_int_equal(zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, kernel_key, 41) |
                             zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public, 41) |
                             zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret, 41),
                         0);
    json_int_t port = json_integer_value(json_object_get(read_connection(), "iopub_port"));
    assert_int_equal(zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int)) |
                         zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0) |
                         zmq_connect(socket, format("tcp://127.0.0.1:%lld", port)),
                     0);
    return socket;
}

static bool has_heard(void *socket)
{
    return zmq_recv(socket, NULL, 0, ZMQ_DONTWAIT) >= 0;
}

TEST_ON(HOST | KERNEL, over_tcp_output_reaches_only_those_who_can_read_the_connection_file)
{
    cellkeep_executor *executor = start(SETTINGS("transport=tcp"));
    void *context = keep(zmq_ctx_new(), end_context);
    void *stranger = subscribe(context, NULL);
    /* An older ipykernel writes the file again, without the keys. */
    const char *key = json_text_or(read_connection(), "curve_publickey", NULL);
    void *owner = key ? subscribe(context, key) : NULL;
    for (int i = 0; i < 20; i++)
        assert_runs(executor, "import time; time.sleep(0.01); print('private')");
    if (owner)
        WAIT_FOR(run(executor, "1") && has_heard(owner), PATIENCE, "the key does not let one in");
    assert_false(has_heard(stranger));
}
