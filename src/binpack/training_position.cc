#include "binpack/training_position.h"

#include "binpack/entry.h"

namespace hone::binpack {

TrainingPosition MakeTrainingPosition(const chess::Position& position, float score, int result) {
  TrainingPosition made = ToTrainingPosition({position, {}, 0, static_cast<int8_t>(result)});
  made.score = score;
  return made;
}

}  // namespace hone::binpack
