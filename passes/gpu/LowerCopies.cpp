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
  code.forEachThread(code.product(extents), [&](Value number) {
    Value place = target;
    for (auto [position, stride] : llvm::zip(code.unravel(number, extents), strides))
      place = code.address(place, element, code.mul(position, stride));
    code.store(place, element, code.load(code.address(source, element, number), element));
  });
}

} // namespace oblea::gpu
