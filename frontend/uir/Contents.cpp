#include "frontend/uir/Contents.h"

namespace oblea::uir {

Contents::Pieces::iterator Contents::splitAt(int64_t position) {
  auto next = pieces.lower_bound(position);
  if (next == pieces.begin())
    return next;
  auto &[begin, piece] = *std::prev(next);
  int64_t head = position - begin;
  if (head == piece.size)
    return next;
  Piece tail{piece.source, piece.start + head, piece.size - head};
  piece.size = head;
  return pieces.emplace_hint(next, position, tail);
}

Value Contents::read(DagBuilder &dag, int64_t begin, int64_t end) {
  SmallVector<Value> parts;
  for (auto at = std::prev(pieces.upper_bound(begin)); at != pieces.end() && at->first < end;
       ++at) {
    auto &[position, piece] = *at;
    int64_t from = std::max(begin, position);
    parts.push_back(dag.slice(piece.source, 0, dag.index(piece.start + from - position),
                              std::min(end, position + piece.size) - from));
  }
  if (parts.size() == 1)
    return parts.front();
  // Later loads find it joined.
  Value joined = dag.concat(parts, 0);
  write(begin, joined);
  return joined;
}

void Contents::write(int64_t begin, Value value) {
  int64_t size = ir::sizeOf(value);
  auto first = splitAt(begin);
  pieces.emplace_hint(pieces.erase(first, splitAt(begin + size)), begin, Piece{value, 0, size});
}

static Value offsetInWindow(DagBuilder &dag, Value offset, Interval bounds) {
  return dag.map(ir::MapKind::Sub, {offset, dag.index(bounds.low)});
}

Value Contents::load(DagBuilder &dag, Value offset, Interval bounds, int64_t size) {
  Value window = read(dag, bounds.low, bounds.high + size);
  return bounds.low == bounds.high
             ? window
             : dag.slice(window, 0, offsetInWindow(dag, offset, bounds), size);
}

void Contents::store(DagBuilder &dag, Value offset, Interval bounds, Value value) {
  if (bounds.low != bounds.high) {
    Value window = read(dag, bounds.low, bounds.high + ir::sizeOf(value));
    auto place = [&](Value part) {
      return dag.pad(part, 0, offsetInWindow(dag, offset, bounds), ir::sizeOf(window));
    };
    Value isWritten = place(dag.broadcast(dag.truth(true), ir::shapeOf(value)));
    value = dag.select(isWritten, place(value), window);
  }
  write(bounds.low, value);
}

} // namespace oblea::uir
