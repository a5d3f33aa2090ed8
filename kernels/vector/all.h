// The kernels, written once in terms of the few operations that each instruction set defines
// before it includes this file. Each builds on those above it.
#pragma once

#include "activation.h"
#include "rotation.h"
#include "quantise.h"
#include "pack.h"
#include "linear.h"
#include "norm.h"
#include "rotary.h"
#include "rank.h"
#include "product.h"
#include "softmax.h"
#include "attention_keys.h"
#include "attention_step.h"
#include "attention_tiles.h"
#include "attention_rounded.h"
#include "attention.h"
// For training.
#include "cross_entropy.h"
#include "dropout.h"
#include "attention_gradient.h"

constexpr Routines ROUTINES = {TILE_STRIPS, quantise, unrotate, pack, linear, add_norm, rotate_heads,
                               attend, log_sum_exp, best, rescore,
                               product, drop, cross_entropy, learn_attention};
