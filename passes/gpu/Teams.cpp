#include "passes/gpu/Teams.h"

namespace oblea::gpu {

Teams::Teams(ThreadBuilder &code, int64_t threads, int64_t known, Value size)
    : size(known ? code.integer(known) : size), code(code), threads(threads),
      largest(known ? known : threads) {
  Value shift = code.trailingZeros(this->size);
  own = code.shiftRight(code.thread(), shift);
  member = code.both(code.thread(), code.sub(this->size, code.integer(1)));
}

void Teams::combineLanes(llvm::MutableArrayRef<Term> terms, int64_t unit) {
  for (int64_t distance = 1; distance < std::min(threadsPerWarp, largest / unit); distance *= 2)
    for (auto &[accumulator, value, staysNarrow] : terms) {
      Value both = accumulator.combine(value, code.exchange(value, distance));
      if (staysNarrow) {
        Type wide = accumulator.wideType();
        Type narrow = accumulator.withinBlock().wideType();
        Value rounded = code.convert(code.convert(both, wide, narrow), narrow, wide);
        both = code.select(staysNarrow, rounded, both);
      }
      value = code.select(exceeds(distance * unit), both, value);
    }
}

void Teams::combine(llvm::MutableArrayRef<Term> terms, const Twine &name) {
  combineLanes(terms, 1);
  if (largest <= threadsPerWarp || terms.empty())
    return;
  auto values = [&] { return llvm::map_to_vector(terms, std::mem_fn(&Term::value)); };
  Values alone = values();
  auto acrossWarps = [&] {
    int64_t warps = threads / threadsPerWarp;
    Type slot = code.builder.getI64Type();
    Value slots = code.sharedMemory(name.str(), std::ssize(terms) * warps * byteSize(slot));
    auto slotOf = [&](size_t term, Value warp) {
      return code.address(slots, slot,
                          code.add(code.integer(static_cast<int64_t>(term) * warps), warp));
    };
    auto [warp, lane] = code.divide(code.thread(), code.integer(threadsPerWarp));
    code.branch(code.equal(lane, code.integer(0)), [&] {
      for (auto [number, term] : llvm::enumerate(terms))
        code.store(slotOf(number, warp), term.accumulator.wideType(), term.value);
    });
    code.barrier();
    Value warpsInTeam = code.divide(size, code.integer(threadsPerWarp)).first;
    Value read = code.add(code.mul(own, warpsInTeam),
                          code.both(lane, code.sub(warpsInTeam, code.integer(1))));
    for (auto [number, term] : llvm::enumerate(terms))
      term.value = code.load(slotOf(number, read), term.accumulator.wideType());
    combineLanes(terms, threadsPerWarp);
    return values();
  };
  Values together = code.choose(exceeds(threadsPerWarp), acrossWarps, [&] { return alone; });
  for (auto [term, value] : llvm::zip(terms, together))
    term.value = value;
}

void Teams::separate() {
  code.branch(exceeds(threadsPerWarp), [&] { code.barrier(); });
}

} // namespace oblea::gpu
