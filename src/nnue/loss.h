#pragma once

#include <cmath>

#include "base/host_device.h"
#include "base/random.h"

namespace hone::nnue {

struct ValueAndSlope {
  float value;
  float slope;
};

// The result, from 0 to 1, that a score promises: the mean of the chance to win and the chance not
// to lose. With no offset this is a plain sigmoid, as in bullet.
struct ResultCurve {
  float offset;
  float scaling;

  HONE_HOST_DEVICE ValueAndSlope operator()(float score) const {
    const float win = Sigmoid((score - offset) / scaling);
    const float no_loss = offset == 0 ? win : Sigmoid((score + offset) / scaling);
    return {(win + no_loss) / 2, (win * (1 - win) + no_loss * (1 - no_loss)) / (2 * scaling)};
  }

  HONE_HOST_DEVICE static float Sigmoid(float x) { return 1 / (1 + expf(-x)); }
};

// One batch's share of the target that comes from the score rather than from the game's result.
struct Lambda {
  float mean = 1;
  // The deviation of each position's own.
  float jitter = 0;
  Random noise = {0, ""};

  // The draw follows the position's `key` and not its place, which differs between devices.
  HONE_HOST_DEVICE float Of(uint64_t key) const {
    const float value = jitter == 0 ? mean : mean + jitter * noise.Fork(key).Normal();
    return fminf(fmaxf(value, 0), 1);
  }
};

// |predicted - target| ^ exponent, where the target mixes the data's score and the game's result.
struct Loss {
  // The net's score for an output of 1.
  float output_scale;
  ResultCurve net_curve;
  ResultCurve data_curve;
  float exponent;
  // A prediction that is too high costs this much more.
  float asymmetry = 0;
  // See Weight.
  float w1 = 0;
  float w2 = 0.5;
  bool remaps_mates = false;
  // The net is rounded as in its engine.
  bool quantisation_aware = false;

  // The slope is with respect to `output`. A lambda of 1 takes the target from the score alone.
  HONE_HOST_DEVICE ValueAndSlope operator()(float output, float score, int result,
                                            float lambda) const {
    const ValueAndSlope predicted = net_curve(output * output_scale);
    const float target = lambda * Promised(score) + (1 - lambda) * 0.5F * (result + 1);
    const float error = predicted.value - target;
    const float power = (exponent == 2 ? fabsf(error) : powf(fabsf(error), exponent - 1)) *
                        (error > 0 ? 1 + asymmetry : 1);
    return {power * fabsf(error),
            exponent * copysignf(power, error) * predicted.slope * output_scale};
  }

  // Of a position in the batch's mean. It favours those that are neither level nor decided.
  HONE_HOST_DEVICE float Weight(float score) const {
    const float p = Promised(score);
    return 1 + (exp2f(w1) - 1) * powf((p - 0.5F) * (p - 0.5F) * p * (1 - p), w2);
  }

  HONE_HOST_DEVICE float Promised(float score) const {
    constexpr float kMate = 32000;
    constexpr float kLongestMate = 31755;
    if (remaps_mates && fabsf(score) >= kLongestMate) {
      score = copysignf(4000 + 4000 * powf(0.85F, fmaxf(0, kMate - fabsf(score))), score);
    }
    return data_curve(score).value;
  }
};

}  // namespace hone::nnue
