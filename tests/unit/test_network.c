/* The rules of --allow-host and its parsers. No test here makes a connection or a look-up. */
#include "executors/gateway/callers_proxy.h"
#include "executors/gateway/index_files.h"
#include "executors/gateway/refusals.h"
#include "executors/gateway/request.h"
#include "executors/gateway/rules.h"
#include "tests/harness/check.h"

#define FOR_EACH_TEXT(name, ...)                                                                   \
    for (const char *const *at_ = (const char *const[]){__VA_ARGS__, NULL}, *(name);               \
         ((name) = *at_) && (test_context("%s", name), true); at_++)

static const struct target *target_of(const char *text)
{
    struct target *target = keep(malloc(sizeof *target), free);
    REQUIRE(target_parse(target, text, strlen(text)), "%s is not read", text);
    return target;
}

static void free_rules(void *rules)
{
    rules_free(rules);
    free(rules);
}

static struct rules *rules_of(const char *entries)
{
    struct rules *rules = keep(calloc(1, sizeof *rules), free_rules);
    for (char *rest = keep(strdup(entries), free), *entry; (entry = strsep(&rest, " "));)
        REQUIRE(rules_add(rules, entry, NULL) == CELLKEEP_OK, "%s is refused", entry);
    return rules;
}

TEST(every_spelling_of_an_address_is_the_same_host)
{
    FOR_EACH_TEXT(text, "127.0.0.1", "127.1", "127.0.1", "2130706433", "0x7f000001", "0X7F.1",
                  "0177.0.0.01", "017700000001", "127.0.0.1.", "[::ffff:127.0.0.1]",
                  "[0:0:0:0:0:FFFF:7f00:1]")
        assert_text(target_of(text)->host, "127.0.0.1");
    assert_text(target_of("[0:0::0001]:80")->host, "[::1]");
    assert_text(target_of("Example.ORG.:0443")->host, "example.org");
    assert_int_equal(target_of("Example.ORG.:0443")->port, 443);
    assert_text(target_of("1.2.3.4.0xg")->host, "1.2.3.4.0xg");
}

TEST(what_is_neither_a_name_nor_an_address_is_not_read)
{
    FOR_EACH_TEXT(text, "", ".", "..", ":80", "a:", "a:0", "a:65536", "a:99999999999", "a:-1",
                  "a:8o", ".a", "a..b", "a..", "a b", "a@b", "a/b", "a\\b", "a%2eb", "a#b", "é.org",
                  "*", "::1", "[::1", "[]", "[", "[::1]x", "[::1].", "[fe80::1%eth0]", "[1.2.3.4]",
                  "1.2.3.4.5", "256.1.1.1", "08.1.1.1", "4294967296", "a.1", "a.0x1", "1.2.3.4 x",
                  repeat("a", 254))
        assert_false(target_parse(&(struct target){0}, text, strlen(text)));
    assert_false(target_parse(&(struct target){0}, "a\0b", 3));
}

TEST(addresses_that_are_not_public)
{
    FOR_EACH_TEXT(text, "0.0.0.0", "0", "0.255.255.255", "10.0.0.0", "10.255.255.255", "100.64.0.0",
                  "100.127.255.255", "127.255.255.254", "168.63.129.16", "169.254.169.254",
                  "172.16.0.0", "172.31.255.255", "192.0.0.192", "192.168.0.1", "198.19.255.255",
                  "224.0.0.1", "240.0.0.1", "255.255.255.255", "[::]", "[::1]", "[fe80::1]",
                  "[fec0::1]", "[fc00::]", "[fd00:ec2::254]", "[ff02::1]", "[100::1]",
                  "[2001:db8::1]", "a-name.org")
        assert_false(target_is_public(target_of(text)));
}

TEST(an_address_is_no_more_public_than_one_that_it_embeds)
{
    FOR_EACH_TEXT(text, "[::ffff:10.0.0.1]", "[::10.0.0.1]", "[::ffff:0:10.0.0.1]",
                  "[64:ff9b::127.0.0.1]", "[64:ff9b::a9fe:a9fe]", "[64:ff9b:1::8.8.8.8]",
                  "[2002:7f00:1::]", "[2002:c0a8:101::1]", "[2001:0:808:808::80ff:fffe]",
                  "[2600::5efe:10.0.0.1]", "[2600::200:5efe:10.0.0.1]")
        assert_false(target_is_public(target_of(text)));
}

TEST(addresses_that_are_public)
{
    FOR_EACH_TEXT(text, "1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0",
                  "126.255.255.255", "128.0.0.0", "169.253.255.255", "169.255.0.0",
                  "172.15.255.255", "172.32.0.0", "192.167.255.255", "192.169.0.0",
                  "223.255.255.255", "[2600::1]", "[2001:200::1]", "[::ffff:11.0.0.1]",
                  "[64:ff9b::11.0.0.1]", "[2002:b00:1::]")
        assert_true(target_is_public(target_of(text)));
}

TEST(a_sockets_address_has_the_same_spelling)
{
    struct sockaddr_in6 mapped = {AF_INET6, htons(81),
                                  .sin6_addr.s6_addr = {[10] = 0xFF, 0xFF, 10, 0, 0, 1}};
    struct target target;
    assert_true(target_of_address(&target, (struct sockaddr *)&mapped));
    assert_text(format("%s:%d", target.host, target.port), "10.0.0.1:81");
}

TEST(a_list_allows_its_hosts_and_no_others)
{
    const struct rules *rules = rules_of("Example.org b.test:8443 *.c.test 10.0.0.5 [fd00::1]:80");
    FOR_EACH_TEXT(text, "example.org:443", "EXAMPLE.org.:22", "b.test:8443", "x.c.test:1",
                  "y.x.c.test:80", "10.0.0.5:5432", "0xa.5:80", "[fd00:0::1]:80")
        assert_true(rules_allow(rules, target_of(text)));
    FOR_EACH_TEXT(text, "www.example.org:443", "example.org.evil.test:443", "badexample.org:443",
                  "b.test:443", "c.test:80", "xc.test:80", "10.0.0.6:80", "11.0.0.1:80",
                  "[fd00::1]:81")
        assert_false(rules_allow(rules, target_of(text)));
}

TEST(a_name_leads_to_a_private_address_only_if_that_is_listed_or_it_is_trusted)
{
    struct rules *rules = rules_of("a.test 10.0.0.5 127.0.0.1:8000 localhost:9000");
    assert_int_equal(rules_trust(rules, target_of("index.test:443"), NULL), CELLKEEP_OK);
    const struct target *name = target_of("a.test:8000");
    FOR_EACH_TEXT(text, "11.0.0.1:8000", "10.0.0.5:8000", "127.0.0.1:8000")
        assert_true(rules_allow_address(rules, name, target_of(text)));
    FOR_EACH_TEXT(text, "10.0.0.6:8000", "127.0.0.1:9000", "127.0.0.2:8000", "[::1]:8000",
                  "0.0.0.0:8000")
        assert_false(rules_allow_address(rules, name, target_of(text)));
    assert_true(rules_allow_address(rules, target_of("localhost:9000"), target_of("[::1]:9000")));
    assert_true(rules_allow_address(rules, target_of("index.test:443"), target_of("10.0.0.6:443")));
    assert_false(rules_allow_address(rules, target_of("index.test:22"), target_of("10.0.0.6:22")));
    assert_non_null(rules_find_port(rules, 8000));
    assert_non_null(rules_find_port(rules, 9000));
    assert_null(rules_find_port(rules, 443));
}

TEST(a_bad_entry_says_what_to_write)
{
    static const char *const cases[][2] = {
        {"https://a.test", "the host alone"},
        {"10.0.0.0/8", "mask"},
        {"a.test,b.test", "once for each"},
        {"::1", "brackets"},
        {"bücher.test", "xn--"},
        {"*", "*.NAME"},
        {"a.*.test", "*.NAME"},
        {"*.0.0.1", "*.NAME"},
        {"010.0.0.1", "address 8.0.0.1"},
        {"8000", "address 0.0.31.64"},
        {"127.0.0.1", "add a port"},
        {"[::1]", "add a port"},
        {"*.localhost", "add a port"},
        {"0.0.0.0", "add a port"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        cellkeep_error **error = new_error();
        test_context("%s", cases[i][0]);
        rules_add(rules_of("a.test"), cases[i][0], error);
        assert_error(*error, CELLKEEP_INVALID, cases[i][1]);
    }
}

TEST(the_callers_proxy_is_for_all_but_loopback_and_its_exceptions)
{
    struct callers_proxy proxy = {
        "plain", "secure", " .a.test,*.b.test c.test:8080,,10.0.0.0/8,fd00::/8,2600::1,*.,/"};
    FOR_EACH_TEXT(text, "a.test:1", "x.a.test:1", "x.b.test:1", "c.test:8080", "10.9.9.9:1",
                  "[fd00::5]:1", "[2600::1]:1", "127.0.0.2:1", "localhost:1")
        assert_null(callers_proxy_for(&proxy, target_of(text), true));
    FOR_EACH_TEXT(text, "xa.test:1", "c.test:80", "11.0.0.1:1", "[2600::2]:1")
        assert_text(callers_proxy_for(&proxy, target_of(text), true), "secure");
    assert_text(callers_proxy_for(&proxy, target_of("d.test:1"), false), "plain");
    proxy.exceptions = "*";
    assert_null(callers_proxy_for(&proxy, target_of("d.test:1"), true));
}

TEST(each_refusal_is_told_once_and_a_flood_briefly)
{
    struct refusals refusals = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct buffer *note = new_buffer();
    size_t told = 0;
    for (int i = 0; i < 1000; i++)
        refusals_add(&refusals, &(struct refusal){*target_of(format("h%d.test:80", i / 2))});
    refusals_tell(&refusals, &told, 0, note);
    assert_has(buffer_text(note), "--allow-host h470.test:80. Other hosts were refused too.");
    size_t size = note->size;
    refusals_tell(&refusals, &told, 0, note);
    assert_int_equal(note->size, size);
}

static const char *parse_request(struct request *request, const char *lines)
{
    char *head = keep(text_format("%s\r\n\r\n", lines), free);
    assert_int_equal(request_head_size(head, strlen(head)), strlen(head));
    return request_parse(request, head, strlen(head));
}

TEST(a_request_keeps_only_what_is_meant_for_the_server)
{
    struct request request;
    assert_null(parse_request(&request,
                              "PUT HTTP://A.test?q HTTP/1.1\r\nHost: b.test\r\n"
                              "X-One:\t1 \r\nproxy-authorization: x\r\nContent-Length: 5"));
    assert_text(format("%s %s:%d %s", request.method, request.target.host, request.target.port,
                       request.path),
                "PUT a.test:80 ?q");
    assert_int_equal(request.header_count, 1);
    assert_text(format("%s=%s", request.headers[0].name, request.headers[0].value), "X-One=1");
    assert_int_equal(request.body.left, 5);
}

#define POST "POST http://a.test/ HTTP/1.1\r\n"

TEST(a_request_that_could_be_read_two_ways_is_refused)
{
    FOR_EACH_TEXT(
        lines, "GET / HTTP/1.1", "GET http://a.test/", "GET  http://a.test/ HTTP/1.1", "CONNECT",
        "PRI * HTTP/2.0", "CONNECT a.test HTTP/1.1", "CONNECT a.test:80/ HTTP/1.1",
        "GET http://a.test@b.test/ HTTP/1.1", "GET http://a.test#@b.test/ HTTP/1.1",
        "GET http://a.test\\@b.test/ HTTP/1.1", "GET ftp://a.test/ HTTP/1.1",
        "TRACE http://a.test/ HTTP/1.1", "trace http://a.test/ HTTP/1.1", POST "A: 1\nB: 2",
        POST "A: 1\rB: 2", POST "A: 1\r\n folded", POST "A : 1", POST "Content-Length: +1",
        POST "Content-Length: 1\r\nContent-Length: 1", POST "Content-Length: 99999999999999999999",
        POST "Content-Length: 1\r\nTransfer-Encoding: chunked",
        POST "Transfer-Encoding: gzip, chunked", format(POST "%sA: 1", repeat("A: 1\r\n", 128)))
        assert_non_null(parse_request(&(struct request){0}, lines));
}

TEST(a_body_in_chunks_ends_where_its_framing_says)
{
    struct body body = {BODY_AT_CHUNK};
    struct buffer *input = new_buffer(), *whole = new_buffer();
    buffer_add(input, "3;x=y\r\none\r\nA\r\n0123456789\r\n0\r\nTrailer: 1\r\n\r\nnext");
    char content[4];
    for (size_t size; (size = body_take(&body, input, content, sizeof content));)
        buffer_append(whole, content, size);
    assert_int_equal(body.step, BODY_ENDED);
    assert_text(buffer_text(whole), "one0123456789");
    assert_text(buffer_text(input), "next");
}

TEST(pips_file_is_read_as_pip_reads_it)
{
    json_t *settings = parse("{'index-url': 'earlier', 'cert': 'stays'}");
    pip_conf_read(settings,
                  "# index-url = no\n[global]\n  Index_URL\xC2\xA0: https://a.test:1/s?x=1 \n"
                  "  extra-index-url =\n    https://b.test\n\n    ; no\n\t\t\thttps://c.test\n"
                  "[globals]\ncert = no\n  proxy = no\n[global]\n--proxy=p",
                  "global");
    assert_json(settings, "{'index-url': 'https://a.test:1/s?x=1', 'cert': 'stays', 'proxy': 'p',"
                          " 'extra-index-url': 'https://b.test https://c.test'}");
}

TEST(uvs_file_is_read_in_each_of_its_forms)
{
    json_t *settings = parse("{}");
    uv_toml_read(settings,
                 "# index-url = \"no\"\nname = \"\"\"\nindex-url = \"no\"\n\"\"\"\n"
                 "index = [{ url = 'a' }, { default = true, url = \"b#1\" }]\n"
                 "[pip]\nindex-url = \"later\"\nextra-index-url = [\n \"c\", # d\n \"e\"]\n"
                 "[[index]] # f\nexplicit = true\n\"url\" = \"g\"\n"
                 "[[index]]\nurl=\"h\"\ndefault = false\n[other]\nurl = \"no\"\n"
                 "find-links = [\"no\"]");
    assert_json(settings, "{'index-url': 'b#1', 'extra-index-url': 'a c e h', 'explicit': 'g'}");
}
