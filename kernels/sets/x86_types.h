// Vectors of LANES numbers, with arithmetic operators. A cast from one to another keeps the bits.
#pragma once

#if !defined(STANDARD_CXX)

using Floats = float __attribute__((vector_size(4 * LANES)));
using Integers = std::int32_t __attribute__((vector_size(4 * LANES)));
using Bits = std::uint32_t __attribute__((vector_size(4 * LANES)));

#else

struct Floats;

struct Integers {
    WideIntegers lanes;

    Integers() = default;
    Integers(WideIntegers given) : lanes(given) {}
    Integers(std::int32_t each) : lanes(WIDE(set1_epi32)(each)) {}
    explicit Integers(Floats);
    operator WideIntegers() const { return lanes; }
};
using Bits = Integers;  // only these are shifted to the right

struct Floats {
    WideFloats lanes;

    Floats() = default;
    Floats(WideFloats given) : lanes(given) {}
    Floats(float each) : lanes(WIDE(set1_ps)(each)) {}
    explicit Floats(Integers bits) { memcpy(&lanes, &bits, sizeof bits); }
    operator WideFloats() const { return lanes; }
};

inline Integers::Integers(Floats bits) { memcpy(&lanes, &bits, sizeof bits); }

#define OPERATOR(Type, sign, intrinsic)                                              \
    inline Type operator sign(Type a, Type b) { return intrinsic(a.lanes, b.lanes); } \
    inline void operator sign##=(Type& a, Type b) { a = a sign b; }
OPERATOR(Floats, +, WIDE(add_ps))
OPERATOR(Floats, -, WIDE(sub_ps))
OPERATOR(Floats, *, WIDE(mul_ps))
OPERATOR(Floats, /, WIDE(div_ps))
OPERATOR(Integers, +, WIDE(add_epi32))
OPERATOR(Integers, *, WIDE(mullo_epi32))
OPERATOR(Integers, &, WIDE_BITS(and_si))
OPERATOR(Integers, |, WIDE_BITS(or_si))
OPERATOR(Integers, ^, WIDE_BITS(xor_si))
#undef OPERATOR

inline Floats operator-(Floats x) { return WIDE(xor_ps)(x, Floats(-0.0f)); }
inline Integers operator<<(Integers x, int places) { return WIDE(slli_epi32)(x, places); }
inline Bits operator>>(Bits x, int places) { return WIDE(srli_epi32)(x, places); }

#endif
