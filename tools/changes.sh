# shellcheck shell=bash
# A wheel, a cluster and an engine each take minutes to make, so a quick run makes them only when
# the code that they test has changed. A part that passes writes that code's digest to tests/passed/.

parts_run_on_change=(packaging engines kubernetes)

code_tested_by() { # PART
    local beds="tests/beds executors/places/container/common"
    case $1 in
    packaging)
        echo "${packaging_tests[@]}" packaging images pyproject.toml meson_options.txt \
            meson.build {kernel,python,supervisor}/meson.build
        ;;
    engines) echo "$beds" tests/engines executors/places/container/docker ;;
    kubernetes)
        echo "$beds" tests/kubernetes executors/places/container/kubernetes packaging/kubernetes
        ;;
    esac
}

digest_of_code() { # PART
    # shellcheck disable=SC2046 # one folder a word
    find $(code_tested_by "$1") -name __pycache__ -prune -o -type f -print0 |
        LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum | cut -d ' ' -f 1
}

has_passed_as_it_is() { # PART
    local digest
    digest=$(digest_of_code "$1") && [ "$digest" = "$(cat "tests/passed/$1" 2>/dev/null)" ]
}

note_that_it_passed() { # PART
    mkdir -p tests/passed
    digest_of_code "$1" >"tests/passed/$1"
}
