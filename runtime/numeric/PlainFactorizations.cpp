#include "runtime/numeric/Matrix.h"

#include <Eigen/Dense>

#include <utility>
#include <vector>

#include "runtime/numeric/Factorizations.inc"

const oblea::rt::numeric::Factorizations oblea::rt::numeric::plainFactorizations = all;
