// The state of one specialization, in parts. Each part uses only those above it, apart from the
// last two, which call back into the program. What can fail returns false or null, after
// `rt::fail`.
#pragma once

#include "passes/specialize/Arrays.h"
#include "passes/specialize/Assignments.h"
#include "passes/specialize/Choices.h"
#include "passes/specialize/Interpreter.h"
#include "passes/specialize/LoopRecords.h"
#include "passes/specialize/Statics.h"
#include "passes/specialize/Stops.h"
#include "passes/specialize/Trees.h"

namespace oblea::specializer {

struct Specializer {
  Specializer(ProgramView &program, rt::PlanRequest &request, LoopRecords &loops, ir::DagOp dagOp)
      : program(program), request(request), loops(loops), dag(*dagOp.getBody()),
        mode{.underContract = dagOp.getContract(),
             .scattersInPlace = !dagOp.getContract() && !request.isForGpu} {}
  Specializer(const Specializer &) = delete;
  Specializer &operator=(const Specializer &) = delete;

  ProgramView &program;
  rt::PlanRequest &request;
  LoopRecords &loops;
  DagBuilder dag;
  Mode mode;
  Fusibility fusibility{program.symbols()};

  Budget budget{dag, mode};
  Prologue prologue{budget};
  Scalars scalars{dag, prologue};
  Ranges ranges{scalars};
  Paths paths{dag, mode};
  CallStack callStack{dag};
  Heap heap{dag, request, mode, budget, scalars, paths, callStack};
  Overlays overlays{dag};
  Tensors memory{dag, mode, budget, scalars, paths, heap, overlays};
  Sharing sharing{dag, scalars, heap, overlays, memory};
  Texts texts{dag, budget, scalars, heap, memory};
  Checks checking{dag, budget, scalars, ranges, paths, callStack, texts};
  Lengths lengths{request, loops, mode, scalars, ranges, checking, callStack, memory};
  Assignments assignments{dag,  request,  mode,   budget,  scalars, paths,
                          heap, overlays, memory, sharing, checking};
  Joins joins{dag, budget, scalars, paths, callStack, heap, lengths};
  Choices choices{dag, budget, heap, joins};
  Picks picks{request.signature, prologue, scalars, heap};
  Arrays arrayItems{dag, program, mode, budget, scalars, paths, heap, checking, joins, picks};
  Trees trees{budget, heap, sharing, texts};
  Stops stops{dag, mode, budget, paths, heap, overlays, memory, arrayItems};

  Statics statics{*this};
  Interpreter interpreter{*this};
};

} // namespace oblea::specializer
