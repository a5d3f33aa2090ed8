#!/usr/bin/env bash
# Builds the kernels' test program for another platform, and runs it where Debian can.
#
#     ports.sh arm        under qemu, on each kind of core   (g++-aarch64-linux-gnu qemu-user-static)
#     ports.sh windows    under Wine                         (g++-mingw-w64-x86-64-posix wine wine64)
#     ports.sh macos      only builds it                     (pip install ziglang)
#     ports.sh standard   the code that MSVC gets, by Clang  (clang)
set -euo pipefail
kernels=$(cd "$(dirname "$0")/.." && pwd)
folder=$kernels/../build/port-${1-}

build() {
    cmake -S "$kernels" -B "$folder" --log-level=WARNING -DCMAKE_BUILD_TYPE=Release "$@"
    cmake --build "$folder" --parallel 2
}

# The core must be found to have just these instruction sets, and must pass with the best.
check_core() {
    local check=(qemu-aarch64-static -cpu "$1" "$folder/check") found
    found=$("${check[@]}" --list | xargs)
    [[ $found == "$2" ]] || { echo "FAILED: $1 has '$2', but '$found' was found" && exit 1; }
    [[ -z $found ]] || "${check[@]}" "${found%% *}"
}

case ${1-} in
arm)
    build -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
        -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_EXE_LINKER_FLAGS=-static
    check_core max "neon_i8mm neon_dotprod"
    check_core neoverse-n1 neon_dotprod
    check_core cortex-a72 ""
    ;;
windows)
    build -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=AMD64 \
        -DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix -DCMAKE_EXE_LINKER_FLAGS=-static
    WINEPREFIX=$(realpath "$folder")/wine WINEDEBUG=-all wine "$folder/check.exe"
    ;;
macos)
    mkdir -p "$folder"
    for tool in ar ranlib; do
        printf '#!/bin/sh\nexec python3 -m ziglang %s "$@"\n' $tool >"$folder/zig-$tool"
    done
    # Zig reads -march in a way of its own, so those files get the features of Apple's M2.
    cat >"$folder/zig-c++" <<'SCRIPT'
#!/usr/bin/env bash
exec python3 -m ziglang c++ -target aarch64-macos "${@/#-march=*/-mcpu=apple_m2}"
SCRIPT
    chmod +x "$folder"/zig-*
    build -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_SYSTEM_PROCESSOR=arm64 -DCMAKE_CXX_COMPILER="$folder/zig-c++" \
        -DCMAKE_AR="$folder/zig-ar" -DCMAKE_RANLIB="$folder/zig-ranlib" -DCMAKE_INSTALL_NAME_TOOL=/bin/true
    ;;
standard)
    build -DCMAKE_CXX_COMPILER="${CXX:-clang++}" -DCMAKE_CXX_FLAGS=-DSTANDARD_CXX
    "$folder/check"
    ;;
*)
    sed -n '2,7s/^# \?//p' "$0" >&2 && exit 2
    ;;
esac
