#include "speech/grid.h"

#include <algorithm>

#include "base/error.h"

namespace hone::speech {

Grid Grid::Of(std::span<const kaldi::Index> indexes, const std::string& what) {
  Grid grid;
  const auto size = static_cast<int64_t>(indexes.size());
  for (const kaldi::Index& index : indexes) {
    if (index.x != 0 || index.n < 0 || index.n >= size) {
      Fail("{}: expected sequences numbered from 0 and x = 0, found the index (n={}, t={}, x={})",
           what, index.n, index.t, index.x);
    }
    grid.sequences = std::max(grid.sequences, index.n + 1);
    if (index.n == 0) grid.times.push_back(index.t);
  }
  std::ranges::sort(grid.times);
  bool whole = size > 0 && grid.rows() == size;
  std::vector<bool> seen(size);
  for (int64_t place = 0; whole && place < size; ++place) {
    const int frame = grid.FrameOf(indexes[place].t);
    const int64_t row = int64_t{frame} * grid.sequences + indexes[place].n;
    whole = frame >= 0 && !seen[row];
    if (whole) seen[row] = true;
  }
  if (!whole) Fail("{}: expected every sequence to have the same frames, each once", what);
  return grid;
}

int Grid::FrameOf(int32_t time) const { return PlaceOf(times, time); }

int PlaceOf(std::span<const int32_t> times, int32_t time) {
  if (times.empty()) return -1;
  // Times are mostly consecutive.
  const int64_t guess = int64_t{time} - times.front();
  if (guess >= 0 && guess < std::ssize(times) && times[guess] == time) return guess;
  const auto found = std::ranges::lower_bound(times, time);
  return found != times.end() && *found == time ? found - times.begin() : -1;
}

}  // namespace hone::speech
