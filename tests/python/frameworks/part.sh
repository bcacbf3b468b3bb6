# shellcheck shell=bash
# The part "frameworks" of tools/test: the adapters and the examples, with the real frameworks.

test_frameworks() {
    local folder=tests/python/frameworks status=0
    # The frameworks bring plugins, some of which report to their makers.
    local pytest=(-m pytest --disable-plugin-autoload -p anyio)
    ! is_quick || pytest+=(-m "not slow")
    build_strict c
    need_frameworks adapters
    need_frameworks mcp-clients
    # These environments are too large to compile whole, and each worker would compile them again.
    unset PYTHONDONTWRITEBYTECODE
    counted "$state/adapters/bin/python" "${pytest[@]}" -p xdist "$folder" \
        --ignore "$folder/test_mcp_examples.py" --numprocesses $(($(nproc) + 1)) --dist loadfile ||
        status=1
    counted "$state/mcp-clients/bin/python" "${pytest[@]}" "$folder/test_mcp_examples.py" || status=1
    ! is_quick || return $status

    # The release that LangChain's suite is written for, where none of it is expected to fail.
    local older=$state/adapters/older
    pip_install "$state/adapters" --no-deps --target "$older" deepagents==0.6.12
    PYTHONPATH=$older counted "$state/adapters/bin/python" "${pytest[@]}" \
        "$folder/test_deepagents_suite.py" || status=1
    return $status
}
