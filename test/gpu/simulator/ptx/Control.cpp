// Branches, barriers, shuffles and votes.
#include "test/gpu/simulator/ptx/Decoder.h"
#include "test/gpu/simulator/ptx/Lanewise.h"

namespace oblea::sim {
namespace {

std::string_view takeLabel(Decoder &decoder) {
  const Operand &operand = decoder.nextOperand();
  if (operand.kind != Operand::Label)
    decoder.refuse("needs a label");
  return operand.label;
}

/// Becomes a chain of comparisons, which ends in a trap for an index beyond the list.
void decodeIndexedBranch(Decoder &decoder) {
  decoder.expectOneOf({"idx"});
  decoder.accept("uni");
  Register index = decoder.input(u32), matches = decoder.temporary();
  uint64_t position = 0;
  for (std::string_view label : decoder.branchTargets(takeLabel(decoder))) {
    decoder.emit(lanewise([](Lane x) { return u32.extend(x.a) == x.b; }), {}, matches,
                 {index, decoder.literal(position++)});
    Step &branch = decoder.emitBranch(label);
    if (branch.guard != Sink)
      decoder.refuse("cannot have a guard here");
    branch.guard = matches;
  }
  decoder.emit(Step::Trap);
}

void decodeBarrier(Decoder &decoder) {
  decoder.expectOneOf({"sync"});
  if (decoder.is("bar") && decoder.accept("warp")) {
    Register members = decoder.input(b32);
    decoder.emit(Step::WarpBarrier).inputs[3] = members;
    return;
  }
  decoder.accept("cta");
  if (decoder.is("barrier"))
    decoder.accept("aligned");
  const Operand &number = decoder.nextOperand();
  if (number.kind != Operand::Integer || number.value > 15)
    decoder.refuse("needs a barrier number from 0 to 15");
  decoder.emit(Step::Barrier);
}

void decodeShuffle(Decoder &decoder) {
  decoder.expectOneOf({"sync"});
  Type type = decoder.takeType("b32");
  unsigned mode = decoder.expectOneOf({"up", "down", "bfly", "idx"});
  const Operand &results = decoder.nextOperand();
  bool hasTwo = results.kind == Operand::Pair;
  std::array<Register, 4> outputs{decoder.output(hasTwo ? results.parts[0] : results, type),
                                  hasTwo ? decoder.output(results.parts[1], pred) : Sink};
  std::array inputs{decoder.input(type), decoder.input(type), decoder.input(type),
                    decoder.input(type)};
  Step &step = decoder.emit(Step::WarpShuffle);
  step.detail.mode = mode;
  step.outputs = outputs;
  step.inputs = inputs;
}

void decodeVote(Decoder &decoder) {
  enum { Ballot, All, Any, Uniform };
  decoder.expectOneOf({"sync"});
  auto mode = static_cast<uint8_t>(decoder.expectOneOf({"ballot", "all", "any", "uni"}));
  Register result = decoder.output(decoder.takeType(mode == Ballot ? "b32" : "pred"));
  Register vote = decoder.input(pred), members = decoder.input(b32), ballot = decoder.temporary();
  Step &step = decoder.emit(Step::WarpBallot);
  step.outputs = {ballot};
  step.inputs = {vote, Sink, Sink, members};
  decoder.emit(
      lanewise([](Lane x) -> uint64_t {
        bool all = x.a == u32.extend(x.b), any = x.a != 0;
        return x.mode == Ballot ? x.a : x.mode == All ? all : x.mode == Any ? any : all || !any;
      }),
      {.mode = mode}, result, {ballot, members});
}

} // namespace

bool decodeControl(Decoder &decoder) {
  if (decoder.is("bra")) {
    bool isUniform = decoder.accept("uni");
    decoder.emitBranch(takeLabel(decoder)).detail.mode = isUniform;
  } else if (decoder.is("brx")) {
    decodeIndexedBranch(decoder);
  } else if (decoder.is("ret") || decoder.is("exit")) {
    decoder.emit(Step::Exit);
  } else if (decoder.is("trap")) {
    decoder.emit(Step::Trap);
  } else if (decoder.is("bar") || decoder.is("barrier")) {
    decodeBarrier(decoder);
  } else if (decoder.is("shfl")) {
    decodeShuffle(decoder);
  } else if (decoder.is("vote")) {
    decodeVote(decoder);
  } else {
    return false;
  }
  return true;
}

} // namespace oblea::sim
