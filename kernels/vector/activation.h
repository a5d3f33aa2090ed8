// The exponential, and the activations built on it. All are good to about 1e-6, and keep NaN.
#pragma once

// e^x = 2^n e^r with |r| <= ln(2) / 2, where the Taylor series to the sixth power is enough.
inline Floats exponential(Floats x) {
    constexpr float LOWEST = -87, HIGHEST = 88;
    const Floats clamped = minimum(splat(HIGHEST), maximum(splat(LOWEST), x));
    const Integers n = nearest(clamped * 1.44269504f);
    // ln(2) in two parts, the first short enough to multiply exactly.
    Floats r = multiply_add(to_floats(n), splat(-0.693359375f), clamped);
    r = multiply_add(to_floats(n), splat(2.12194440e-4f), r);
    constexpr float TERMS[] = {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
    Floats series = splat(1.0f / 720);
    for (const float term : TERMS) series = multiply_add(series, r, splat(term));
    const Floats result = series * Floats((n + 127) << 23);
    return if_less(x, splat(LOWEST), splat(0), result);
}

// e^x for the x <= 0 of a softmax, as 2^n 2^r with a fitted polynomial. It stops falling at 2^-64:
// that changes no sum, and smaller weights would make slow subnormal products.
inline Floats decay(Floats x) {
    constexpr float ROUNDER = 0x1.8p23f + 127;  // leaves n, biased as an exponent, in the low bits
    const Floats power = maximum(splat(-64), x * 1.44269504f), shifted = power + ROUNDER;
    const Floats r = power - (shifted - ROUNDER);
    constexpr float TERMS[] = {0.00967151281f, 0.0555073374f, 0.240222421f, 0.693146978f, 1};
    Floats series = splat(0.00132647272f);
    for (const float term : TERMS) series = multiply_add(series, r, splat(term));
    return series * Floats(Bits(shifted) << 23);
}

// x P(X <= x), with the normal tail from Abramowitz and Stegun's formula 7.1.26.
inline Floats gelu(Floats x) {
    const Floats t = 1.0f / multiply_add(magnitude(x), splat(0.3275911f * 0.70710678f), splat(1));
    constexpr float TERMS[] = {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f};
    Floats series = splat(1.061405429f);
    for (const float term : TERMS) series = multiply_add(series, t, splat(term));
    const Floats tail = 0.5f * t * series * decay(-0.5f * x * x);
    return x * if_less(x, splat(0), tail, 1.0f - tail);
}

inline Floats sigmoid(Floats x) {
    // Stop where the result is still a normal number: subnormal ones are slow in later layers.
    return 1.0f / (1.0f + exponential(minimum(splat(60), -x)));
}

inline Floats activate(Floats x, Activation activation) {
    switch (activation) {
        case Activation::none: break;
        case Activation::relu: return maximum(splat(0), x);
        case Activation::gelu: return gelu(x);
        case Activation::gelu_tanh: return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x));
        case Activation::silu: return x * sigmoid(x);
        case Activation::tanh: return 2.0f * sigmoid(2.0f * x) - 1.0f;
    }
    return x;
}
