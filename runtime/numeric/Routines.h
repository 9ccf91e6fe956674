// The routines of `oblea.matrix`. Each works on one row-major matrix of every buffer at a time, in
// float64. Shapes alone decide how the work is cut, so neither the stack nor the thread count moves
// a bit.
//
// | Routine            | Operands                 | Result                                       |
// |--------------------|--------------------------|----------------------------------------------|
// | cholesky           | n x n, the lower half    | L. Its first element is -1 if there is none  |
// | lu                 | n x n                    | L and U in one, then a column with the order |
// |                    |                          | of the rows, and one with that order's sign  |
// | luSolve            | that of lu, n x k        | n x k                                        |
// | luSolveTransposed  | the same                 | the same, for the transposed matrix          |
// | solveLower, -Upper | n x n, n x k             | n x k                                        |
// | qr                 | m x n                    | Q above the transposed R: m + n rows         |
// | eigh               | n x n, the lower half    | a row of values, above the vectors if there  |
// |                    |                          | is room                                      |
// | eig                | n x n                    | the same, with real above imaginary parts    |
// | svd                | m x n                    | a row of values, above U above V if there is |
// |                    |                          | room. Zeros fill what is left                |
// | fft                | real, imaginary: 1 x n   | 2 x n                                        |
// | rfft               | 1 x n                    | 2 x (n / 2 + 1)                              |
// | irfft              | two of 1 x (n / 2 + 1)   | 1 x n, not divided by n                      |
//
// Only a GPU runs these two, in float32. The width w is 32, 64, 96 or 128, and `wild` is 0 only if
// all that is weighted is finite. With `Causal` after the name, query i sees the keys up to i.
//
// | attend     | q: m x w, k and v: n x w, wild: 1 x 1 | m x (w + 4): the result, and then what   |
// |            |                                       | was taken off each score, and 1 / total  |
// | attendBack | those, the gradient g: m x w, m x 4:  | the gradients of q above k above v       |
// |            | the same two, and g . result          |                                          |
#pragma once

#include "runtime/plan/Plan.h"

namespace oblea::rt {

/// Null if there is none of that name.
const Routine *findMatrixRoutine(std::string_view name);

} // namespace oblea::rt
