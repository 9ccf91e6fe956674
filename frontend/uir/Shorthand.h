// The ops that the format defines by their expansions. They take valid operands.
#pragma once

#include "frontend/uir/Graph.h"

namespace oblea::uir {

/// The format's own roundings of these numbers.
constexpr double log2OfE = 1.442695;
constexpr double logOf2 = 0.6931472;

const Node *expandNeg(Graph &graph, Operands operands);
const Node *expandSub(Graph &graph, Operands operands);
const Node *expandFdiv(Graph &graph, Operands operands);
const Node *expandRelu(Graph &graph, Operands operands);
const Node *expandExp(Graph &graph, Operands operands);
const Node *expandLog(Graph &graph, Operands operands);
const Node *expandFloor(Graph &graph, Operands operands);
const Node *expandMatmul(Graph &graph, Operands operands);

} // namespace oblea::uir
