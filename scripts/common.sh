# shellcheck shell=bash
# Shared by the scripts in this folder. Nothing here writes to standard output.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

as_root() {
  if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

is_installed() {
  local choice
  for choice in ${1//|/ }; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$choice" 2>/dev/null) == installed ]] && return 0
  done
  return 1
}

first_available() {
  local choice
  for choice in ${1//|/ }; do
    apt-get install --simulate "$choice" >/dev/null 2>&1 && break
  done
  printf '%s\n' "$choice"
}

# install_packages GROUP...: installs what is missing of scripts/packages/GROUP*.txt.
install_packages() {
  local group line wanted=() missing=() chosen=()
  for group in "$@"; do
    mapfile -t -O "${#wanted[@]}" wanted < <(grep -hv '^#\|^$' "$root/scripts/packages/$group"*.txt)
  done
  if ! command -v apt-get >/dev/null; then
    say "this is not Debian or Ubuntu; if a step fails, install the equivalents of: ${wanted[*]}"
    return
  fi
  for line in "${wanted[@]}"; do is_installed "$line" || missing+=("$line"); done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  if [[ $EUID -ne 0 ]] && ! command -v sudo >/dev/null; then
    say "there is no sudo; have root run: apt-get install ${missing[*]%% |*}"
    exit 1
  fi
  say "installing ${missing[*]%% |*}"
  as_root apt-get update -qq >&2 </dev/null
  for line in "${missing[@]}"; do
    if [[ $line == *'|'* ]]; then chosen+=("$(first_available "$line")"); else chosen+=("$line"); fi
  done
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${chosen[@]}" >&2 </dev/null
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  local folder=$root/$1 first_time=()
  shift
  if [[ ! -f $folder/build.ninja && ! -f $folder/Makefile ]]; then
    # A folder compiled as one unit builds several times faster from scratch.
    first_time=(-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16)
    if command -v ninja >/dev/null; then first_time+=(-G Ninja); fi
  elif [[ $# -eq 0 ]]; then
    return
  fi
  cmake -S "$root" -B "$folder" --log-level=WARNING "${first_time[@]}" "$@" >&2 </dev/null
}

# configure_arm64 [CMAKE_OPTION...]: makes build-arm64 a folder that builds for aarch64.
configure_arm64() {
  local libraries
  install_packages build cross
  mapfile -t libraries < <(grep -h -- '-dev$' "$root"/scripts/packages/{build*,test}.txt | sort -u)
  "$root/scripts/unpack-debian" "$root/build-arm64/sysroot" \
    "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" arm64 libc6-dev "${libraries[@]}"
  configure build-arm64 -DCMAKE_TOOLCHAIN_FILE="$root/cmake/arm64.cmake" "$@"
}

# build FOLDER [TARGET...]
build() {
  local folder=$root/$1
  shift
  cmake --build "$folder" --parallel "$(nproc)" --target "${@:-all}" >&2 </dev/null
}

# run_tests FOLDER [CTEST_OPTION...]: ends with a count of the skipped tests, by their reasons.
run_tests() {
  local folder=$root/$1 status=0
  shift
  # Most tests wait for part of their time, so there is room for one more than the processors.
  ctest --test-dir "$folder" --output-on-failure --no-tests=error --parallel "$(($(nproc) + 1))" \
    "$@" >&2 || status=$?
  sed -n '/^\(left to --all\|cannot run\): /p' "$folder/Testing/Temporary/LastTest.log" |
    sort | uniq -c >&2
  return "$status"
}
