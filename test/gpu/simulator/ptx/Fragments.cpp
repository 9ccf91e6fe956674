// wmma, for halves with sums in float32. PTX leaves the layout of a fragment open, and the one here
// is not that of any GPU.
#include "test/gpu/simulator/ptx/Decoder.h"
#include "test/gpu/simulator/ptx/Lanewise.h"

#include <algorithm>

namespace oblea::sim {
namespace {

constexpr Type f16{Type::Float, 16}, bf16{Type::BFloat, 16};

/// A fragment of float16 has eight registers, of which four are enough.
size_t registersOf(Type type) { return type == bf16 ? 4 : 8; }

std::vector<Register> takeFragment(Decoder &decoder, Type type, bool isResult) {
  const Operand &vector = decoder.nextOperand();
  if (vector.kind != Operand::Vector || vector.parts.size() != registersOf(type))
    decoder.refuse("the fragment has the wrong length");
  std::vector<Register> registers;
  registers.reserve(vector.parts.size());
  for (const Operand &part : vector.parts)
    registers.push_back(isResult ? decoder.output(part, b32) : decoder.input(part, b32));
  return registers;
}

/// Becomes ordinary accesses of 16 bytes.
void decodeAccess(Decoder &decoder, bool isLoad) {
  Type type = decoder.takeType(isLoad ? "f16 bf16" : "f32");
  if (isLoad) {
    decoder.expectOneOf({"a", "b"});
    decoder.expectOneOf({"row", "col"});
  } else {
    decoder.expectOneOf({"d"});
    decoder.expectOneOf({"row"});
  }
  decoder.expectOneOf({"shared"});
  Step matrix{.space = Space::Shared};
  std::vector<Register> fragment =
      isLoad ? takeFragment(decoder, type, true) : std::vector<Register>();
  setAddress(decoder, matrix, decoder.nextOperand());
  if (!isLoad)
    fragment = takeFragment(decoder, type, false);
  Register stride = decoder.input(u32);
  Register start = decoder.emitTemporary(lanewise([](Lane x) { return x.a + x.b; }), {},
                                         {matrix.inputs[0], decoder.literal(matrix.offset)});
  // A matrix must start at a multiple of 32 bytes, so one that does not gets odd addresses.
  Register address = decoder.emitTemporary(
      lanewise([](Lane x) -> uint64_t {
        return x.a + (x.c / 2 * u32.extend(x.b) + x.c % 2 * 8) * x.type.bits / 8 + (x.a % 32 != 0);
      }),
      {.type = type}, {start, stride, LaneId});
  for (size_t first = 0; first < (isLoad ? 4 : 8); first += 4) {
    Step &step = decoder.emit(isLoad ? Step::Load : Step::Store);
    step.space = Space::Shared;
    step.detail = {.type = b32, .source = matrix.detail.source};
    step.count = 4;
    step.inputs = {address};
    step.offset = static_cast<int64_t>(4 * first);
    std::copy_n(&fragment[first], 4, step.outputs.begin());
  }
}

void decodeProduct(Decoder &decoder) {
  FragmentProduct product{.half = f16};
  decoder.takeType("f32");
  if (decoder.accept("bf16"))
    product.half = decoder.takeType("bf16");
  decoder.takeType("f32");
  // In the order in which they are written.
  for (bool &isByColumns : product.isByColumns)
    isByColumns = decoder.expectFirstOf({"row", "col"}) == 1;
  product.d = takeFragment(decoder, f32, true);
  for (std::vector<Register> &factor : product.factors)
    factor = takeFragment(decoder, product.half, false);
  product.c = takeFragment(decoder, f32, false);
  Register everyLane = decoder.literal(lowBits(warpSize));
  Step &step = decoder.emit(Step::WarpProduct);
  step.inputs[3] = everyLane;
  step.target = static_cast<uint32_t>(decoder.kernel.products.size());
  decoder.kernel.products.push_back(std::move(product));
}

} // namespace

bool decodeFragments(Decoder &decoder) {
  if (!decoder.is("wmma"))
    return false;
  unsigned action = decoder.expectOneOf({"load", "store", "mma"});
  for (std::string_view modifier : {"sync", "aligned", "m16n16k16"})
    decoder.expectOneOf({modifier});
  if (action == 2)
    decodeProduct(decoder);
  else
    decodeAccess(decoder, action == 0);
  return true;
}

} // namespace oblea::sim
