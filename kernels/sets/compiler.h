// What each instruction set's file begins with: the headers that it may use, and what compilers spell differently.
#pragma once

#include <math.h>
#include <string.h>

#if defined(__aarch64__)
#include <arm_neon.h>
#else
#include <immintrin.h>
#endif

#include "../routines.h"

// MSVC has neither vector types nor assembly. -DSTANDARD_CXX has another compiler take the same path.
#if defined(_MSC_VER) && !defined(__clang__)
#define STANDARD_CXX
#define NEVER_INLINE __declspec(noinline)
#define ALWAYS_INLINE __forceinline
#define INLINED_LAMBDA
#define MAY_ALIAS
#else
#define NEVER_INLINE __attribute__((noinline))
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define INLINED_LAMBDA __attribute__((always_inline))
#define MAY_ALIAS __attribute__((may_alias))
#endif

#if defined(STANDARD_CXX)
#define PREFETCH(address) _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T0)
#define PREFETCH_TO_WRITE(address) PREFETCH(address)
#define PREFETCH_TO_LEVEL_2(address) _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T1)
#else
#define PREFETCH(address) __builtin_prefetch(address)
#define PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)
#define PREFETCH_TO_LEVEL_2(address) __builtin_prefetch(address, 0, 2)
#endif
