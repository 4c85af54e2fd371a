#pragma once

// Small factorisations on the host, by LAPACK. Matrices are row-major. Any thread may call these.

#include <span>
#include <vector>

namespace hone::speech {

// Returns the eigenvalues of a finite symmetric matrix, largest first, and leaves their
// eigenvectors in its rows.
std::vector<double> Diagonalize(std::span<double> symmetric, int size);

// Replaces B'B by the upper triangular T for which B T is B after Gram-Schmidt on its columns.
// False if they are too nearly dependent for a B'B of single precision to tell.
bool ToGramSchmidt(std::span<double> gram, int size);

// Gram-Schmidt, up to signs, which replaces a dependent column by some new direction.
void OrthonormalizeColumns(std::span<double> matrix, int rows, int cols);

}  // namespace hone::speech
