// The most that the integer instructions can do: the linear kernel's mix, on registers alone.
//
//     roof INSTRUCTION_SET THREADS     prints billions of operations a second
#include <omp.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#define EACH(sums, instructions) ".irp n," sums "\n" instructions "\n.endr\n"
#define SET(name) {#name, repeat<name>}

// Each returns how many multiplies and adds it made.
#if defined(__aarch64__)

#define TWELVE_SUMS "16,17,18,19,20,21,22,23,24,25,26,27"  // which a function need not restore

double neon_dotprod() {
    asm volatile(".arch armv8.2-a+dotprod\n.rept 8\n" EACH(TWELVE_SUMS, "sdot v\\n\\().4s,v30.16b,v31.4b[0]") ".endr\n");
    return 8 * 12 * 16 * 2;
}

double neon_i8mm() {
    asm volatile(".arch armv8.2-a+dotprod+i8mm\n.rept 8\n" EACH(TWELVE_SUMS, "smmla v\\n\\().4s,v30.16b,v31.16b") ".endr\n");
    return 8 * 12 * 32 * 2;
}

#define SETS SET(neon_dotprod), SET(neon_i8mm)

#else

#define TWELVE "0,1,2,3,4,5,6,7,8,9,10,11"
#define SHORT_SUMS(r)                                                                                     \
    ".rept 8\n" EACH(TWELVE, "vpmaddubsw " r "13," r "14," r "15; vpaddw " r "15," r "\\n," r "\\n") ".endr\n" \
    EACH(TWELVE, "vpmaddwd " r "13," r "\\n," r "\\n; vpaddd " r "14," r "\\n," r "\\n")

double avx2() {
    asm volatile(SHORT_SUMS("%ymm"));
    return 8 * 12 * 32 * 2;
}

double avx512() {
    asm volatile(SHORT_SUMS("%zmm"));
    return 8 * 12 * 64 * 2;
}

double avx_vnni() {
    asm volatile(".rept 8\n" EACH(TWELVE, "{vex} vpdpbusd %ymm13,%ymm14,%ymm\\n") ".endr\n");
    return 8 * 12 * 32 * 2;
}

double avx512_vnni() {
    asm volatile(".rept 8\n" EACH(TWELVE, "vpdpbusd %zmm13,%zmm14,%zmm\\n") ".endr\n");
    return 8 * 12 * 64 * 2;
}

#define SETS SET(avx2), SET(avx512), SET(avx_vnni), SET(avx512_vnni)

#endif

// Not inlined, so that the compiler keeps nothing of its own in the registers that they use.
template <double (*MIX)()>
__attribute__((noipa)) double repeat() {
    constexpr int TIMES = 1'000'000;
    for (int time = 1; time < TIMES; ++time) MIX();
    return TIMES * MIX();
}

int main(int, char** arguments) {
    const auto work = std::map<std::string, double (*)()>{SETS}.at(arguments[1]);
    double best = 0;
    for (int round = 0; round < 20; ++round) {
        double operations = 0;
        const double start = omp_get_wtime();
#pragma omp parallel num_threads(std::atoi(arguments[2])) reduction(+ : operations)
        operations += work();
        best = std::max(best, operations / (omp_get_wtime() - start));
    }
    std::printf("%.0f\n", best / 1e9);
}
