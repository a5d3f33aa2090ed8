#!/usr/bin/env bash
# Runs a statically linked x86-64 Linux program on an emulated processor with AVX-512
# F/BW/DQ/VL and VNNI, by booting Linux in Bochs.
#
# Usage: emulate.sh PROGRAM [ARGS...]
#
# Prints the program's standard output and error, merged, once it ends. Exits with its status
# (128 + signal after a crash), 124 after a timeout, or 125 if the emulation failed.
#
# Debian packages:
#   bochs bochs-term bochsbios vgabios busybox-static isolinux syslinux-common xorriso
#
# EMULATE_TIMEOUT  Seconds allowed, boot included (default 600).
# EMULATE_KERNEL   A vmlinuz to boot. By default each run downloads and unpacks
#                  linux-image-cloud-amd64, without installing it.
# OMP_NUM_THREADS  Passed to the program (default 4; the threads share one emulated core).
set -euo pipefail

fail() {
    echo "emulate.sh: $*" >&2
    exit 125
}
trap 'fail "line $LINENO failed: $BASH_COMMAND"' ERR

(($# > 0)) || fail "usage: emulate.sh PROGRAM [ARGS...]"
[[ -f $1 && -x $1 ]] || fail "$1 is not an executable file"

missing=()
for package in bochs{,-term,bios} vgabios busybox-static isolinux syslinux-common xorriso; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
        missing+=("$package")
done
((${#missing[@]} == 0)) || fail "missing Debian packages: ${missing[*]}"

folder=$(mktemp -d)
folder=$(realpath "$folder")
emulator=
# shellcheck disable=SC2317  # Called by the trap.
clean_up() {
    # Bochs survives SIGTERM; SIGALRM makes timeout kill it now.
    if [[ $emulator ]] && kill -ALRM "$emulator" 2>/dev/null; then wait "$emulator" || true; fi
    rm -rf "$folder"
}
trap clean_up EXIT

mkdir -p "$folder"/{disc,root/{dev,proc,tmp}}
cp -- "$1" "$folder/root/program"
shift
[[ -z ${EMULATE_KERNEL:-} ]] || cp -- "$EMULATE_KERNEL" "$folder/disc/vmlinuz" ||
    fail "cannot read EMULATE_KERNEL"
cd "$folder"

if [[ ! -f disc/vmlinuz ]]; then
    # The cloud kernel has the fewest drivers to start.
    package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ { print $2 }') || true
    apt-get download "$package" >/dev/null 2>&1 ||
        fail "cannot download linux-image-cloud-amd64: run apt-get update or set EMULATE_KERNEL"
    dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards './boot/vmlinuz-*' >disc/vmlinuz
fi

# Separate serial ports keep the kernel's log, the output and the status from mixing.
cp /bin/busybox root/
threads=${OMP_NUM_THREADS:-4}
cat >root/init <<INIT
#!/busybox sh
/busybox mount -t devtmpfs none /dev
/busybox mount -t proc none /proc
/busybox stty -F /dev/ttyS1 115200 raw
export OMP_NUM_THREADS=${threads@Q}
/program ${*@Q} </dev/null >/dev/ttyS1 2>&1
echo \$? >/dev/ttyS2
/busybox poweroff -f
INIT
chmod +x root/init
(cd root && find . | /bin/busybox cpio -o -H newc >../disc/initrd 2>/dev/null)

instructions_per_second=50000000
options=(
    initrd=initrd "console=ttyS0,115200"
    # Bochs misreports the XSAVE layout of the first three, so Linux would turn AVX off.
    # It also offers FSRM with fast strings disabled, which hangs the boot.
    "clearcpuid=pku,xsaves,xsavec,fsrm" nopku
    # The time stamp counter ticks once an instruction, whatever CPUID says.
    "tsc_early_khz=$((instructions_per_second / 1000))"
    # A kernel panic becomes a triple fault, which stops Bochs.
    panic=-1 reboot=triple
    # Skip slow start-up work that the program does not need.
    quiet mitigations=off nokaslr cryptomgr.notests init_on_alloc=0
    "initcall_blacklist=trace_eval_init,tracer_init_tracefs,cubictcp_register,slab_sysfs_init"
)
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 disc/
cat >disc/isolinux.cfg <<CONFIGURATION
default linux
label linux
kernel vmlinuz
append ${options[*]}
CONFIGURATION
xorriso -as mkisofs -quiet -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table \
    -o disc.iso disc 2>/dev/null

cat >bochsrc <<CONFIGURATION
cpu: model=corei7_icelake_u, ips=$instructions_per_second, reset_on_triple_fault=0
memory: guest=512, host=512
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=kernel.log
com2: enabled=1, mode=file, dev=output
com3: enabled=1, mode=file, dev=status
display_library: term
sound: driver=dummy
speaker: enabled=0
clock: sync=none
panic: action=fatal
error: action=ignore
info: action=ignore
CONFIGURATION
# Debian's Bochs starts in its debugger.
printf 'continue\nquit\n' >commands
touch kernel.log output status

# Debian's build has no null display; the text one draws on a pseudo-terminal of its own.
TERM=dumb timeout --foreground --signal=KILL "${EMULATE_TIMEOUT:-600}" \
    bochs-bin -q -f bochsrc -rc commands </dev/null >bochs.log 2>&1 &
emulator=$!
result=0
wait "$emulator" || result=$?
emulator=

cat output
status=$(tr -d '\r' <status)
[[ -z $status ]] || exit "$status"
if ((result == 124 || result == 137)); then
    echo "emulate.sh: timed out (EMULATE_TIMEOUT=${EMULATE_TIMEOUT:-600})" >&2
    exit 124
fi
tail -n 20 kernel.log bochs.log >&2
fail "the emulator stopped before the program ended"
