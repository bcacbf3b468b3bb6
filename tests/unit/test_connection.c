#include "kernel_client/connection.h"
#include "tests/harness/scratch.h"

static void release_connection(void *connection)
{
    connection_free(connection);
}

static struct connection *kept(struct connection *connection)
{
    return keep(connection, release_connection);
}

static struct connection *read_with(const char *changes, cellkeep_error **error)
{
    json_t *file = parse("{'shell_port': 11, 'iopub_port': 12, 'stdin_port': 13,"
                         " 'control_port': 14, 'hb_port': 15, 'key': 'k', 'kernel_name': ''}");
    json_object_update(file, parse(changes));
    return kept(connection_read(write_file("c.json", keep(json_to_text(file), free)), error));
}

TEST(each_connection_has_a_fresh_long_key)
{
    const char *key = kept(connection_new_ipc("/p", NULL))->key;
    assert_true(strlen(key) >= 32);
    assert_string_not_equal(key, kept(connection_new_ipc("/p", NULL))->key);
}

TEST(the_file_names_the_kernels_own_path)
{
    struct connection *made = kept(connection_new_ipc("/host/k", NULL));
    const char *path = write_file("c.json", keep(connection_to_text(made, "/inner/k"), free));
    struct connection *read = kept(connection_read(path, NULL));
    assert_true(read->ipc);
    assert_text(read->key, made->key);
    assert_memory_equal(read->ports, made->ports, sizeof made->ports);
    assert_text(keep(connection_socket_path(read, CHANNEL_IOPUB), free),
                format("/inner/k-%d", made->ports[CHANNEL_IOPUB]));
}

TEST(tcp_ports_are_on_loopback_and_never_shared)
{
    json_t *seen = parse("{}");
    for (int i = 0; i < 100; i++) {
        struct connection *connection = kept(connection_new_tcp(NULL));
        assert_text(connection->address, "127.0.0.1");
        for (int kind = 0; kind < CHANNEL_COUNT; kind++)
            json_object_set(seen, format("%d", connection->ports[kind]), json_true());
    }
    assert_int_equal(json_object_size(seen), 100 * CHANNEL_COUNT);
}

TEST(a_file_of_jupyters_is_read)
{
    struct connection *connection = read_with("{'ip': '0.0.0.0', 'transport': 'tcp'}", NULL);
    assert_false(connection->ipc);
    assert_text(connection->address, "127.0.0.1");
    assert_text(connection->key, "k");
    assert_int_equal(connection->ports[CHANNEL_SHELL], 11);
    assert_int_equal(connection->ports[CHANNEL_IOPUB], 12);
    assert_int_equal(connection->ports[CHANNEL_STDIN], 13);
    assert_int_equal(connection->ports[CHANNEL_CONTROL], 14);
    assert_int_equal(connection->ports[CHANNEL_HEARTBEAT], 15);
}

TEST(a_bad_file_is_refused_with_its_fault)
{
    const char *cases[][2] = {{"{'transport': 'udp'}", "transport"},
                              {"{'signature_scheme': 'hmac-md5'}", "signature_scheme"},
                              {"{'curve_publickey': 'abc'}", "curve_secretkey"},
                              {"{'hb_port': 0}", "port"},
                              {"{'hb_port': 65536}", "port"},
                              {"{'shell_port': '11'}", "port"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        cellkeep_error **error = new_error();
        assert_null(read_with(cases[i][0], error));
        assert_error(*error, CELLKEEP_INVALID, cases[i][1]);
    }
    const char *files[][2] = {{write_file("empty", ""), "JSON"},
                              {in_scratch("missing"), "No such file"},
                              {scratch(), "directory"}};
    for (size_t i = 0; i < COUNT(files); i++) {
        cellkeep_error **error = new_error();
        assert_null(connection_read(files[i][0], error));
        assert_error(*error, CELLKEEP_INVALID, files[i][1]);
    }
}
