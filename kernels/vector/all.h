// The kernels, written once in terms of the few operations that each instruction set defines
// before it includes this file.
#pragma once

#include "common.h"
// These build on the one above.
#include "activation.h"
#include "quantise.h"
// And these on both.
#include "attention.h"
#include "linear.h"
#include "norm.h"
#include "rank.h"
// For training.
#include "cross_entropy.h"
#include "dropout.h"
#include "product.h"
// And, on those two, this.
#include "attention_gradient.h"

constexpr Routines ROUTINES = {PANEL, QUANTISED_LIMIT, pack, linear, add_norm,
                               attend, log_sum_exp, best, rescore,
                               product, drop, cross_entropy, learn_attention};
