#include "tools/oblea/UirEvaluation.h"

#include "jit/engine/PlanCompiler.h"
#include "jit/explain/Report.h"
#include "runtime/system/Passwords.h"

namespace oblea::uir {

std::shared_ptr<const rt::Plan> plan(Engine &engine, const Program &program,
                                     const Request &request) {
  std::shared_ptr<const rt::Plan> built =
      engine.plans().plan([&](mlir::ModuleOp module) { lower(program, request, module); });
  if (built && engine.options().explain)
    for (StepReport &step : engine.plans().reports().back()->steps)
      for (SourceLine &line : step.lines)
        line.text = rt::hidePasswords(program.text.line(line.line).trim());
  return built;
}

std::optional<std::vector<rt::Ref<rt::Tensor>>> evaluate(Engine &engine, const Program &program,
                                                         const Request &request) {
  std::vector<rt::Ref<rt::Tensor>> results;
  if (request.assertions.empty() && request.arrays.empty())
    return results;
  std::vector<rt::Object *> arguments;
  arguments.reserve(program.arrays.size() + request.arrays.size());
  for (const Array &array : program.arrays)
    arguments.push_back(array.contents.get());
  for (size_t array : request.arrays) {
    const Node &last = *program.arrays[array].last;
    if (!results.emplace_back(rt::newTensor(last.type, rt::Layout::rowMajor(last.shape))))
      return std::nullopt;
    arguments.push_back(results.back().get());
  }
  std::shared_ptr<const rt::Plan> built = plan(engine, program, request);
  if (!built || !rt::execute(*built, arguments.data(), nullptr, nullptr))
    return std::nullopt;
  return results;
}

} // namespace oblea::uir
