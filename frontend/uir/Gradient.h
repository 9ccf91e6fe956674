// The format's `gradient`. It fixes each formula and the order of each sum, so Oblea's own Grad,
// which is free to choose them, would give other bits.
#pragma once

#include "frontend/uir/Graph.h"

namespace oblea::uir {

/// Adds dy/dx to the graph, in time that grows with the part of y's graph that is younger than x.
/// Fails with null, at `graph.origin`, if a path from x to y holds an op without a rule.
const Node *expandGradient(Graph &graph, const Text &text, const Node *y, const Node *x);

} // namespace oblea::uir
