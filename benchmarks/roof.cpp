// The most that the integer instructions can do: the linear kernel's mix, on registers alone.
//
//     roof INSTRUCTION_SET THREADS     prints billions of operations a second
#include <omp.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

#define EACH(sums, instructions) ".irp n," sums "\n" instructions "\n.endr\n"
#define TWELVE "0,1,2,3,4,5,6,7,8,9,10,11"

// Both return how many multiplies and adds they made.
double avx2() {
    asm volatile(".rept 8\n" EACH(TWELVE, "vpmaddubsw %ymm13,%ymm14,%ymm15; vpaddw %ymm15,%ymm\\n,%ymm\\n") ".endr\n"
                 EACH(TWELVE, "vpmaddwd %ymm13,%ymm\\n,%ymm\\n; vpaddd %ymm14,%ymm\\n,%ymm\\n"));
    return 8 * 12 * 32 * 2;
}

double vnni() {
    asm volatile(".rept 8\n" EACH(TWELVE, "vpdpbusd %zmm13,%zmm14,%zmm\\n") ".endr\n");
    return 8 * 12 * 64 * 2;
}

// Not inlined, so that the compiler keeps nothing of its own in the registers that they use.
template <double (*MIX)()>
__attribute__((noipa)) double repeat() {
    constexpr int TIMES = 1'000'000;
    for (int time = 1; time < TIMES; ++time) MIX();
    return TIMES * MIX();
}

int main(int, char** arguments) {
    const auto work = std::string(arguments[1]) == "avx2" ? repeat<avx2> : repeat<vnni>;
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
