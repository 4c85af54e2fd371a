#pragma once

#include <span>
#include <vector>

namespace hone::speech {

// Returns the eigenvalues of a symmetric matrix, largest first, and leaves their eigenvectors in
// its rows. Reads the upper triangle, which must be within the range of a float.
std::vector<double> Diagonalize(std::span<double> symmetric, int size);

}  // namespace hone::speech
