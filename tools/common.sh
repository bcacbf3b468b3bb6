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

# alone NAME COMMAND...: waits until no other command runs under that name.
alone() {
    (
        flock 9
        "${@:2}" 9>&-
    ) 9>"$state/$1.lock"
}

# Runs the commands named at the same time, and fails if any does.
together() {
    local command status=0 started=()
    for command; do
        $command &
        started+=($!)
    done
    for command in "${started[@]}"; do wait "$command" || status=1; done
    return $status
}

# Installs those of the Debian packages named that are missing.
need_packages() {
    alone apt install_missing_packages "$@"
}

install_missing_packages() {
    local package missing=()
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    as_root apt-get update -qq || say "some package lists are stale; going on"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" >"$state/apt.log" 2>&1 </dev/null ||
        { cat "$state/apt.log" >&2 && return 1; }
}

# The packages in the packages.txt files anywhere under the folders named.
listed_packages() {
    find "$@" -name packages.txt -exec sed 's/#.*//' {} + | sort -u
}

need_listed_packages() {
    # shellcheck disable=SC2046 # one package a word
    need_packages $(listed_packages "$@")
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

make_uv() {
    [ ! -x "$state/uv/bin/uv" ] || return 0
    need_packages python3-venv
    /usr/bin/python3 -m venv "$state/uv"
    "$state/uv/bin/pip" install --quiet --disable-pip-version-check uv
}

# pip_install FOLDER ARGUMENT...: installs into that environment with uv, which is many times
# faster than pip.
pip_install() {
    alone uv make_uv
    "$state/uv/bin/uv" pip install --quiet --python "$1/bin/python" "${@:2}"
}

# A kernel in a sandbox cannot write the bytecode of what it imports, and would compile it at every
# start. Libraries' own tests are half of their code, and some of it is not meant to compile.
compile_environment() {
    "$1/bin/python" -W ignore -m compileall -qq -j 0 -x '/tests/' "$1"/lib/python3*/site-packages ||
        true
}

# Installs the requirements files named into the venv, unless that was done for the same content.
need_requirements() {
    alone venv install_requirements "$@"
}

install_requirements() {
    local file arguments=() stamp
    stamp=$venv/installed-$(cat "$@" | sha256sum | cut -c 1-16)
    [ ! -e "$stamp" ] || return 0
    need_packages python3-venv
    [ -x "$venv/bin/pip" ] || /usr/bin/python3 -m venv "$venv"
    for file; do arguments+=(--requirement "$file"); done
    say "installing Python packages into .dev/venv"
    pip_install "$venv" "${arguments[@]}"
    compile_environment "$venv"
    touch "$stamp"
}

build_packages=(gcc libc6-dev meson ninja-build pkg-config libzmq3-dev libjansson-dev libsodium-dev
    libyaml-dev libunistring-dev libcurl4-openssl-dev libssl-dev libedit-dev libarchive-dev
    libzstd-dev libmicrohttpd-dev libmd4c-html0 node-prismjs python3-pip-whl)

need_build_packages() {
    need_packages "${build_packages[@]}"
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
# the Ninja targets in $targets. Meson finds ccache by itself.
build_strict() {
    need_packages "${build_packages[@]}" ccache libcmocka-dev
    alone "build-$1" configure "$state/$1" -Dwerror=true "${@:2}"
    # shellcheck disable=SC2086 # one target a word
    alone "build-$1" ninja -C "$state/$1" --quiet ${targets-}
}

need_test_requirements() {
    local files
    mapfile -t files < <(find tests -name requirements.txt | sort)
    need_requirements "${files[@]}"
}

need_test_image() {
    if has_engine; then
        tools/test-image
    elif [ "${CI-}" = true ]; then
        say "no Docker engine answers, and CI needs one"
        return 1
    else
        say "no Docker engine answers: the tests that need one will be skipped"
    fi
}

# Installs the kernels, the libraries and the image that tests run, and says where they are.
need_kernels() {
    need_listed_packages tests/packages.txt
    together need_test_requirements need_test_image
    export CELLKEEP_TEST_PYTHON=$venv/bin/python CELLKEEP_TEST_IMAGE=cellkeep-test
    has_engine || unset CELLKEEP_TEST_IMAGE
}

# The newest Python that conda-forge has, in .dev/newest, with those of the survival cases' packages
# that have a wheel for it.
need_newest_python() {
    local folder=$state/newest package
    [ ! -e "$folder/complete" ] || return 0
    if ! command -v micromamba >/dev/null; then
        say "there is no micromamba: the newest Python will not be tested"
        return
    fi
    say "installing the newest Python into .dev/newest"
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge python pip
    pip_install "$folder" --only-binary :all: ipykernel matplotlib
    compile_environment "$folder"
    while read -r package; do
        pip_install "$folder" --only-binary :all: "$package" 2>/dev/null ||
            say "$package has no wheel for it"
    done <tests/black_box/requirements.txt
    touch "$folder/complete"
}

# need_frameworks NAME: makes .dev/NAME from tests/python/frameworks/NAME.pins. Agent frameworks are
# kept out of the venv, since they disagree about versions.
need_frameworks() {
    local folder=$state/$1 pins=tests/python/frameworks/$1.pins
    ! cmp -s "$pins" "$folder/installed" || return 0
    need_packages python3-venv
    say "installing agent frameworks into .dev/$1"
    /usr/bin/python3 -m venv --clear --without-pip "$folder"
    pip_install "$folder" --requirement "$pins" pip
    cp "$pins" "$folder/installed"
}

# The seconds for which the machine's processors have worked, all added up.
processor_seconds() {
    awk -v ticks="$(getconf CLK_TCK)" '/^cpu / { print int(($2 + $3 + $4 + $7 + $8) / ticks) }' /proc/stat
}

# run_parts KIND PART...: runs each function KIND_PART, and lists those that fail in failed_parts.
run_parts() {
    local kind=$1 part begun worked status
    shift
    for part; do
        declare -F "${kind}_$part" >/dev/null || { say "./dev $kind has no part $part" && exit 2; }
    done
    failed_parts=()
    for part; do
        say "$kind: $part"
        begun=$SECONDS worked=$(processor_seconds)
        # Under `if` or `||`, Bash would ignore `set -e` inside the function.
        set +e
        (
            set -e
            "${kind}_$part"
        )
        status=$?
        set -e
        say "$kind: $part took $((SECONDS - begun)) s, and $(($(processor_seconds) - worked)) s of processor time"
        [ $status = 0 ] || failed_parts+=("$part")
    done
    [ ${#failed_parts[@]} = 0 ] || say "$kind failed in: ${failed_parts[*]}"
}
