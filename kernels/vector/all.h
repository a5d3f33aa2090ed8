// The kernels, written once. Before an instruction set includes this file, it defines:
//
//   NEEDS, ORDER                   its Features and its ByteOrder
//   LANES, TILE_VECTORS            the numbers in a vector, and the vectors across a tile
//   Floats, Integers, Bits         vectors with arithmetic operators
//   splat, load, store, multiply_add, nearest, to_floats, load_shorts, sum_lanes, largest_lane, any_greater
//   load_part, store_part          for fewer numbers than a vector's; the other lanes read as zero
//   add_times(sums, x, factor)     in the innermost loop of a product
//   maximum, minimum               both give their second argument where either is NaN
//   if_less(a, b, then, otherwise) for each lane
//   store_four_sums                the sums of four vectors' lanes
//   transpose_four                 a square of four by four floats
//   butterflies                    the stages of the Hadamard transform whose pairs lie within one vector
//   Bytes, to_bytes                a run of floats, times a factor, rounded
//   floor_eight                    eight floats, scaled and shifted, rounded down to between 0 and 255
//   lowest_of_eight                the first lowest of eight 16-bit numbers, with its place in the upper half
//   look_up(choices, bytes, high)  the levels that these bytes' low or high four bits stand for
//   column_product                 a row of floats times one output's 8-bit weights
//   HAS_PAIRS                      if 1, `store_shorts`, and `add_pairs`, which sums two 16-bit products in each lane
//
// and, after common.h and tile.h, its integer product:
//
//   smallest_step                  in which a row can be rounded without overflowing the sums
//   keep_run                       stores a run of one row's activations in a tile
//   multiply<ROWS, NIBBLES>        a tile's sums
#pragma once

// Each builds on those above it.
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
#if HAS_PAIRS
#include "attention_rounded.h"
#endif
#include "attention.h"
// For training.
#include "cross_entropy.h"
#include "dropout.h"
#include "attention_gradient.h"

constexpr Routines ROUTINES = {NEEDS, sizeof NEEDS / sizeof *NEEDS, ORDER, TILE_STRIPS,
                               quantise, unrotate, pack, linear, add_norm, rotate_heads,
                               attend, log_sum_exp, best, rescore,
                               product, drop, cross_entropy, learn_attention};
