# shellcheck shell=bash
# A cluster and an engine take minutes to install, so a quick run starts them only when the code
# that they test has changed. A part that passes writes that code's digest to tests/PART/passed.

code_tested_by() { # PART
    echo tests/beds "tests/$1" executors/places/container/common
    case $1 in
    engines) echo executors/places/container/docker ;;
    kubernetes) echo executors/places/container/kubernetes packaging/kubernetes ;;
    esac
}

digest_of_code() { # PART
    # shellcheck disable=SC2046 # one folder a word
    find $(code_tested_by "$1") -name __pycache__ -prune -o -type f ! -name passed -print0 |
        LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum | cut -d ' ' -f 1
}

has_passed_as_it_is() { # PART
    local digest
    digest=$(digest_of_code "$1") && [ "$digest" = "$(cat "tests/$1/passed" 2>/dev/null)" ]
}

note_that_it_passed() { # PART
    digest_of_code "$1" >"tests/$1/passed"
}
