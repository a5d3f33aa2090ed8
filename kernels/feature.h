// Where the system says whether the processor has some instructions.
#pragma once

namespace crosshead {

#if defined(__aarch64__)
enum FeatureWord { HWCAP, HWCAP2 };
struct Feature {
    FeatureWord word;  // on Linux
    int bit;
    const char* sysctl;  // on macOS
};
#else
enum FeatureWord { EAX, EBX, ECX, EDX };
struct Feature {
    int leaf, subleaf;  // of CPUID
    FeatureWord word;
    int bit;
    int registers;  // the bits of XCR0 that say that they are saved
};
#endif

}  // namespace crosshead
