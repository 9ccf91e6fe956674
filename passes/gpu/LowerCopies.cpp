// The small kernels that any step may need.
#include "passes/gpu/Lower.h"
#include "passes/gpu/ThreadBuilder.h"

namespace oblea::gpu {

void lowerBookkeeping(Operation *module) {
  {
    ThreadBuilder code(module, "put");
    Value value = code.nextInteger();
    code.store(code.nextPointer(), value.getType(), value);
  }
  ThreadBuilder code(module, "check");
  Type truth = code.builder.getI1Type();
  Value earlier = code.nextInteger();
  Value condition = code.nextPointer();
  Value flag = code.nextPointer();
  Value failed = code.load(code.globalPointer(earlier), truth, 0,
                           code.negate(code.equal(earlier, code.integer(0))));
  // After a failure, the condition may never have been computed.
  Value fails = code.load(condition, truth, 0, code.negate(failed));
  code.store(flag, truth, code.select(failed, failed, fails));
}

void lowerCopy(Type element, int64_t rank, Operation *module) {
  ThreadBuilder code(module, "copy");
  Value source = code.nextPointer();
  Value target = code.nextPointer();
  Values extents;
  Values strides;
  for (int64_t axis = 0; axis < rank; ++axis) {
    extents.push_back(code.nextInteger());
    strides.push_back(code.nextInteger());
  }
  emitCopy(code, element, source, target, extents, strides);
}

void emitCopy(ThreadBuilder &code, Type element, Value source, Value target,
              ArrayRef<Value> extents, ArrayRef<Value> strides) {
  Value size = code.product(extents);
  Value threads = code.blockSize();
  Value perBlock = code.mul(threads, code.integer(copiesPerThread));
  code.forEachBlock(code.divideUp(size, perBlock), [&](Value block) {
    Value first = code.add(code.mul(block, perBlock), code.thread());
    SmallVector<std::pair<Value, Value>> loaded;
    for (int64_t i = 0; i < copiesPerThread; ++i) {
      Value number = code.add(first, code.mul(threads, code.integer(i)));
      Value safe = code.min(number, code.sub(size, code.integer(1)));
      loaded.emplace_back(number, code.load(code.address(source, element, safe), element));
    }
    for (auto [number, value] : loaded) {
      code.branch(code.less(number, size), [&] {
        Value place = target;
        for (auto [position, stride] : llvm::zip(code.unravel(number, extents), strides))
          place = code.address(place, element, code.mul(position, stride));
        code.store(place, element, value);
      });
    }
  });
}

} // namespace oblea::gpu
