#pragma once

#include <cmath>

#include "base/host_device.h"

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

// |predicted - target| ^ exponent, where the target mixes the data's score and the game's result.
struct Loss {
  // The net's score for an output of 1.
  float output_scale;
  ResultCurve net_curve;
  ResultCurve data_curve;
  float exponent;

  // The slope is with respect to `output`. A lambda of 1 takes the target from the score alone.
  HONE_HOST_DEVICE ValueAndSlope operator()(float output, float score, int result,
                                            float lambda) const {
    const ValueAndSlope predicted = net_curve(output * output_scale);
    const float target = lambda * data_curve(score).value + (1 - lambda) * 0.5F * (result + 1);
    const float error = predicted.value - target;
    const float power = exponent == 2 ? fabsf(error) : powf(fabsf(error), exponent - 1);
    return {power * fabsf(error),
            exponent * copysignf(power, error) * predicted.slope * output_scale};
  }
};

}  // namespace hone::nnue
