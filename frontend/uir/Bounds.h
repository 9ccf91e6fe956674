// What the format can prove about an offset. A sharper analysis would accept invalid programs.
#pragma once

#include "frontend/uir/Graph.h"

namespace oblea::uir {

/// The values that an i32 node may take. For memory, the offsets in its array at which it may
/// start.
Interval boundsOf(const Node *node);

/// `Node::bounds` of a new node, from those of its operands.
Interval deriveBounds(const Node &node);

} // namespace oblea::uir
