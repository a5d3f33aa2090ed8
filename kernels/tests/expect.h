// What the checks share.
#pragma once

#include <algorithm>
#include <cstdio>
#include <random>

#include "../engine.h"

using namespace crosshead;

using Numbers = std::vector<float>;

inline std::mt19937 generator(1);
inline int passed = 0, failed = 0;

inline void expect(bool condition, const std::string& what) {
    ++(condition ? passed : failed);
    if (!condition) std::printf("FAILED: %s\n", what.c_str());
}

inline std::string named(const char* what, std::initializer_list<Size> sizes) {
    std::string name = what;
    for (const Size size : sizes) name += " " + std::to_string(size);
    return name;
}

inline Numbers random_numbers(Size count, float spread = 1) {
    std::uniform_real_distribution<float> uniform(-spread, spread);
    Numbers numbers(count);
    for (float& number : numbers) number = uniform(generator);
    return numbers;
}

void check_division();
void check_speeds();
void check_threads(const std::string& instruction_set);
