# shellcheck shell=bash
# What the scripts behind ./dev share. Source it; it moves to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

state=$PWD/.dev
venv=$state/venv
mkdir -p "$state"

say() {
    printf '==> %s\n' "$*" >&2
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages named that are missing.
need_packages() {
    local package missing=()
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    as_root apt-get update -qq || say "some package lists are stale; going on"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" >"$state/apt.log" </dev/null ||
        { cat "$state/apt.log" >&2 && return 1; }
}

# The same, for the packages.txt files anywhere under the folders named.
need_listed_packages() {
    # shellcheck disable=SC2046 # one package a word
    need_packages $(find "$@" -name packages.txt -exec sed 's/#.*//' {} + | sort -u)
}

# Debian's own entries among this machine's apt sources, one a line.
debian_sources() {
    # shellcheck disable=SC2016 # apt expands these
    local list=(apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)'
        'Origin: Debian' 'Identifier: Packages')
    [ -n "$("${list[@]}")" ] || as_root apt-get update -qq >&2
    "${list[@]}" | sort -u
}

# need_arm_tree FOLDER PACKAGE...: unpacks Debian's packages for arm64 there, with what they need,
# and keeps their archives.
need_arm_tree() {
    local folder=$1 packages=${*:2}
    [ "$(cat "$folder/unpacked" 2>/dev/null)" != "$packages" ] || return 0
    need_packages mmdebstrap
    say "unpacking packages for Arm into ${folder#"$PWD"/}"
    as_root rm -rf "$folder"
    mkdir -p "$folder"
    debian_sources | as_root mmdebstrap --variant=extract --architectures=arm64 \
        --include="$packages" --skip=check/qemu,cleanup/apt/cache,essential/unlink \
        "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$folder" - >"$state/arm.log" 2>&1 ||
        { tail -n 40 "$state/arm.log" >&2 && return 1; }
    as_root chown -R "$(id -u):$(id -g)" "$folder"
    echo "$packages" >"$folder/unpacked"
}

# Installs the requirements files named into the venv, unless that was done for the same content.
need_requirements() {
    local file arguments=() stamp
    stamp=$venv/installed-$(cat "$@" | sha256sum | cut -c 1-16)
    [ ! -e "$stamp" ] || return 0
    need_packages python3-venv
    [ -x "$venv/bin/pip" ] || /usr/bin/python3 -m venv "$venv"
    for file; do arguments+=(--requirement "$file"); done
    say "installing Python packages into .dev/venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "${arguments[@]}"
    touch "$stamp"
}

need_build_packages() {
    need_packages gcc libc6-dev meson ninja-build pkg-config libzmq3-dev libjansson-dev \
        libsodium-dev libyaml-dev libunistring-dev libcurl4-openssl-dev libssl-dev libedit-dev \
        libarchive-dev libzstd-dev libmicrohttpd-dev python3-pip-whl
}

# configure FOLDER [MESON OPTION...]: sets a build folder up, again whenever the options change or
# cmocka comes or goes, since Meson notices neither.
configure() {
    local folder=$1 wanted again=()
    shift
    wanted="$* cmocka=$(pkg-config --modversion cmocka 2>/dev/null || true)"
    [ "$(cat "$folder/configured" 2>/dev/null)" != "$wanted" ] || return 0
    [ ! -e "$folder/build.ninja" ] || again=(--reconfigure)
    meson setup "${again[@]}" "$@" "$folder" >"$state/meson.log" ||
        { cat "$state/meson.log" >&2 && return 1; }
    echo "$wanted" >"$folder/configured"
}

has_engine() {
    timeout 20 docker version >/dev/null 2>&1
}

# build_strict NAME [MESON OPTION...]: builds in .dev/NAME, with warnings as errors: everything, or
# the Ninja targets in $targets.
build_strict() {
    need_build_packages
    need_packages libcmocka-dev
    configure "$state/$1" -Dwerror=true "${@:2}"
    # shellcheck disable=SC2086 # one target a word
    ninja -C "$state/$1" --quiet ${targets-}
}

# Installs the kernels, the libraries and the image that tests run, and says where they are.
need_kernels() {
    # shellcheck disable=SC2046 # one package a word
    need_packages $(sed 's/#.*//' tests/packages.txt)
    need_test_requirements
    export CELLKEEP_TEST_PYTHON=$venv/bin/python
    if has_engine; then
        tools/test-image
        export CELLKEEP_TEST_IMAGE=cellkeep-test
    elif [ "${CI-}" = true ]; then
        say "no Docker engine answers, and CI needs one"
        return 1
    else
        say "no Docker engine answers: the tests that need one will be skipped"
        unset CELLKEEP_TEST_IMAGE
    fi
}

# The newest Python that conda-forge has, with those of the survival cases' packages that have a
# wheel for it. Sets $newest_python, unless there is no micromamba.
need_newest_python() {
    local folder=$state/newest package
    newest_python=
    if ! command -v micromamba >/dev/null; then
        say "there is no micromamba: the newest Python will not be tested"
        return
    fi
    if [ ! -e "$folder/complete" ]; then
        say "installing the newest Python into .dev/newest"
        rm -rf "$folder"
        micromamba create --yes --quiet --prefix "$folder" --channel conda-forge python pip
        local install=("$folder/bin/python" -m pip install --quiet --only-binary :all:
            --disable-pip-version-check --root-user-action ignore)
        "${install[@]}" ipykernel matplotlib
        while read -r package; do
            "${install[@]}" "$package" 2>/dev/null || say "$package has no wheel for it"
        done <tests/black_box/requirements.txt
        touch "$folder/complete"
    fi
    newest_python=$folder/bin/python
}

# need_frameworks NAME: makes .dev/NAME from tests/python/frameworks/NAME.pins. Agent frameworks are
# kept out of the venv, since they disagree about versions. uv installs them many times faster.
need_frameworks() {
    local folder=$state/$1 pins=tests/python/frameworks/$1.pins
    ! cmp -s "$pins" "$folder/installed" || return 0
    need_packages python3-venv
    say "installing agent frameworks into .dev/$1"
    /usr/bin/python3 -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check uv
    "$folder/bin/uv" pip install --quiet --python "$folder/bin/python" --requirement "$pins"
    cp "$pins" "$folder/installed"
}

need_test_requirements() {
    local files
    mapfile -t files < <(find tests -name requirements.txt | sort)
    need_requirements "${files[@]}"
}

# run_parts KIND PART...: runs each function KIND_PART, and lists those that fail in failed_parts.
run_parts() {
    local kind=$1 part begun status
    shift
    for part; do
        declare -F "${kind}_$part" >/dev/null || { say "./dev $kind has no part $part" && exit 2; }
    done
    failed_parts=()
    for part; do
        say "$kind: $part"
        begun=$SECONDS
        # Under `if` or `||`, Bash would ignore `set -e` inside the function.
        set +e
        (
            set -e
            "${kind}_$part"
        )
        status=$?
        set -e
        say "$kind: $part took $((SECONDS - begun)) s"
        [ $status = 0 ] || failed_parts+=("$part")
    done
    [ ${#failed_parts[@]} = 0 ] || say "$kind failed in: ${failed_parts[*]}"
}
