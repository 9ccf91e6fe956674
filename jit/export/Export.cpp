#include "jit/export/Export.h"

#include "jit/engine/HostCompiler.h"
#include "jit/engine/PlanCompiler.h"
#include "jit/export/Header.h"
#include "jit/export/ObjectFile.h"
#include "jit/export/Ports.h"
#include "runtime/data/State.h"
#include "runtime/plan/Steps.h"

namespace oblea {
namespace {

using rt::ErrorCode;
using rt::TypeInfo;
using rt::exported::Port;

/// A loop of up to four rounds has a plan for each count, and all longer ones share one.
constexpr int mostUnrolledRounds = 4;
constexpr int usualInteger = 8;
constexpr size_t mostVariants = 256;

bool usesMatrixRoutine(const rt::Plan &plan) {
  return llvm::any_of(plan.steps, [](const rt::Step &step) {
    const auto *routine = std::get_if<rt::RoutineStep>(&step.work);
    const auto *loop = std::get_if<rt::LoopStep>(&step.work);
    return routine ? !rt::findPlainRoutine(routine->kind->name)
                   : loop && loop->body && usesMatrixRoutine(*loop->body);
  });
}

bool isModel(const TypeInfo &type) {
  return type.kind == TypeInfo::Array ? type.item->kind == TypeInfo::Tensor || isModel(*type.item)
                                      : type.kind == TypeInfo::Instance;
}

class Exporter {
public:
  Exporter(Engine &engine, const ExportRequest &request)
      : engine(engine), request(request),
        function(engine.frontend().symbols().lookup(request.function)),
        file(findProcessor(engine.options().cpu)) {}

  std::optional<ExportedFiles> run() {
    if (!makeArguments())
      return std::nullopt;
    if (!addPlan(arguments)) {
      if (!assumed.empty())
        rt::pendingError().message +=
            " (planned for " + llvm::join(assumed, ", ") + "; --with gives other values)";
      return std::nullopt;
    }
    if (!addVariants())
      return std::nullopt;
    // A checkpoint says whether the layers were training, which may not be as they were made.
    for (rt::Slot state : {0, 1}) {
      for (rt::Slot *field : llvm::make_first_range(switches))
        *field = state;
      if (!switches.empty() && !addVariants())
        return std::nullopt;
    }
    llvm::append_range(image.ports, results);
    image.features = file.features();
    bool needsAllRoutines = llvm::any_of(llvm::make_pointee_range(image.plans), usesMatrixRoutine);
    return ExportedFiles{file.finish(request.name + "_program", write(image), needsAllRoutines),
                         headerFor(image, request.name)};
  }

private:
  bool locateFailure() {
    rt::addFrame(ir::siteOf(function->getLoc(), request.function.strref().split('#').first));
    return false;
  }
  bool refuse(ErrorCode code, const Twine &message) {
    rt::fail(code, message.str());
    return locateFailure();
  }

  bool evaluate(const std::string &type, const std::string &expression, rt::Slot &value) {
    mlir::StringAttr symbol =
        engine.frontend()
            .define("static " + type + " $value() { return\n" + expression + "\n; }")
            .symbol;
    if (!engine.finishChecking()) {
      for (Diagnostic &error : engine.errors())
        if (error.site.file == definitionName) {
          error.message = "in --with, '" + expression + "': " + error.message;
          error.site = ir::siteOf(function->getLoc());
        }
      return false;
    }
    if (!symbol)
      return refuse(ErrorCode::Syntax, "'" + expression + "' is not one expression");
    auto *code = reinterpret_cast<bool (*)(uintptr_t, rt::Slot *)>(
        engine.host().addressOf(symbol, host::Heat::Cold));
    return code && code(rt::stackLimit(), &value);
  }

  bool makeTensor(const TypeInfo &type, rt::Dims shape, rt::Slot &value) {
    rt::Tensor *tensor =
        rt::checkShape(shape) ? rt::newTensor(type.dtype, rt::Layout::rowMajor(shape)) : nullptr;
    value = rt::asSlot(tensor);
    if (tensor)
      leftOut.insert(tensor->storage);
    return tensor || locateFailure();
  }

  bool makeOther(const std::string &name, Type declared, rt::Slot &value) {
    const TypeInfo &type = engine.host().typeOf(declared);
    if (auto given = request.values.find(name); given != request.values.end())
      return evaluate(type.name, given->second, value);
    if (type.isReference())
      return refuse(ErrorCode::Type,
                    "parameter '" + name + "' needs a value, as in --with '" + name + "=" +
                        (isModel(type) ? "heap " + type.name + "(...)" : "...") + "'");
    if (!rt::isFloat(type.dtype))
      assumed.push_back(name + "=" +
                        (type.dtype == rt::DType::Bool ? "true" : llvm::itostr(usualInteger)));
    value = ir::toSlot(ir::numberAttr(declared, type.dtype == rt::DType::Bool ? 1 : usualInteger));
    return true;
  }

  /// The object file gets no tensor that the checkpoint will replace.
  bool adoptModel(int64_t parameter, const std::string &name) {
    if (image.model >= 0)
      return refuse(ErrorCode::Type, "'" + name +
                                         "' is a second object, but a checkpoint holds one; "
                                         "make both the fields of a class");
    image.model = parameter;
    auto state = rt::data::collectState(*rt::asObject(arguments[parameter]), "", largestSource);
    if (!state)
      return locateFailure();
    for (const rt::data::StatePart &part : state->parts)
      if (part.tensor && part.tensor->layout.isRowMajor() &&
          part.bytes() == part.tensor->storage->bytes)
        leftOut.insert(part.tensor->storage);
      else if (part.scalar && part.type == rt::DType::Bool)
        switches.emplace_back(part.scalar, *part.scalar);
    return true;
  }

  bool makeArguments() {
    ArrayRef<Type> types = ir::signatureOf(function).getInputs();
    const std::vector<std::string> &names = request.parameters;
    ArrayRef<Shape> shapes = request.shapes;
    if (auto count = llvm::count_if(types, llvm::IsaPred<ir::HandleType>);
        count != std::ssize(shapes))
      return refuse(ErrorCode::Shape, "this function needs one shape for each tensor parameter: " +
                                          Twine(count) + ", not " + Twine(shapes.size()));
    for (const std::string &name : llvm::make_first_range(request.values))
      if (auto found = llvm::find(names, name);
          found == names.end() || isa<ir::HandleType>(types[found - names.begin()]))
        return refuse(ErrorCode::Name,
                      "'" + name + "' is a tensor, or no parameter of this function");
    for (auto [declared, name] : llvm::zip_equal(types, names)) {
      const TypeInfo &type = engine.host().typeOf(declared);
      Port port{Port::Read, name, &type, {}, {std::ssize(arguments)}};
      image.parameters.push_back(&type);
      rt::Slot &value = arguments.emplace_back();
      if (port.isTensor())
        llvm::append_range(port.shape, shapes.consume_front());
      if (!(port.isTensor() ? makeTensor(type, port.shape, value)
                            : makeOther(name, declared, value)))
        return false;
      if (type.isReference())
        held.emplace_back(rt::asObject(value));
      if (port.isTensor() || !type.isReference())
        image.ports.push_back(std::move(port));
      else if (isModel(type) && value && !adoptModel(port.path[0], name))
        return false;
    }
    return true;
  }

  /// The arguments with other booleans and small integers, those with the fewest changes first.
  std::vector<std::vector<rt::Slot>> variants() const {
    std::vector<std::vector<rt::Slot>> all = {arguments};
    std::set<std::vector<rt::Slot>> seen = {arguments};
    for (size_t next = 0; next < all.size() && all.size() < mostVariants; ++next)
      for (auto [i, type] : llvm::enumerate(image.parameters)) {
        if (type->isReference() || rt::isFloat(type->dtype))
          continue;
        for (int value = type->dtype == rt::DType::Bool ? 1 : mostUnrolledRounds; value >= 0;
             --value) {
          std::vector<rt::Slot> changed = all[next];
          changed[i] = value;
          if (seen.insert(changed).second)
            all.push_back(std::move(changed));
        }
      }
    return all;
  }

  /// One is left out if it fails or gives results of other shapes. False only after an interrupt.
  bool addVariants() {
    return llvm::all_of(variants(), [&](const std::vector<rt::Slot> &variant) {
      return addPlan(variant) || rt::pendingError().code != ErrorCode::Interrupted;
    });
  }

  bool addPlan(const std::vector<rt::Slot> &given) {
    // A plan may hold the initializers of static fields. After they have run, the next one does
    // not.
    do {
      if (!llvm::all_of(std::exchange(uninitialized, {}), std::mem_fn(&rt::Statics::get)) ||
          !rt::Callable(image.parameters, [&](rt::PlanRequest &call) {
             return plan(call);
           }).call(nullptr, given.data()))
        return false;
    } while (!uninitialized.empty());
    return true;
  }

  void keepObjects(const rt::PlanRequest &call) {
    // Another library's checkpoint has no switches, so they are kept as the user made them.
    auto swapSwitches = [&] {
      for (auto &[field, other] : switches)
        std::swap(*field, other);
    };
    swapSwitches();
    image.objects = rt::exported::takeSnapshot(call.signature.objects(), leftOut);
    swapSwitches();
    image.arguments = arguments;
    for (auto [argument, type] : llvm::zip(image.arguments, image.parameters))
      argument = type->isReference() ? call.signature.numberOf(rt::asObject(argument)) : argument;
    image.statics.clear();
    for (rt::Statics *fields : call.statics)
      image.statics.push_back(call.signature.numberOf(fields->instance));
  }

  std::shared_ptr<const rt::Plan> plan(rt::PlanRequest &call) {
    // All plans number the objects alike.
    if (call.statics.size() < statics.size()) {
      call.missingStatics = statics[call.statics.size()];
      return nullptr;
    }
    if (auto known = image.planFor(call.arguments, call.signature.objects().data()))
      return known;
    // Only a plan that is kept gets its code.
    auto unused = std::make_shared<rt::KernelCode>();
    std::shared_ptr<const rt::Plan> made =
        engine.plans().plan(function, call, [&](const CodeRequest &, LowerCode) { return unused; });
    if (!made)
      return nullptr;
    for (const rt::Instruction &step : made->prologue)
      if (auto *fields = std::bit_cast<rt::Statics *>(step.immediate);
          step.opcode == rt::Opcode::Initialized && !fields->ready)
        uninitialized.push_back(fields);
    for (const rt::Initialization &first : made->initializations)
      uninitialized.push_back(first.statics);
    return !uninitialized.empty() || keep(*made, call) || locateFailure() ? made : nullptr;
  }

  bool keep(const rt::Plan &draft, rt::PlanRequest &call) {
    std::optional<Ports> given = resultsOf(draft, call.signature.objects());
    if (!given || (!image.plans.empty() && given != results))
      return false;
    if (image.plans.empty() || call.statics.size() > statics.size()) {
      // What long arrays reach is numbered last, so further static fields would move it.
      if (!image.plans.empty() && call.signature.skipsSome())
        return false;
      keepObjects(call);
      statics.assign(call.statics.begin(), call.statics.end());
    }
    if (!noteUses(draft, image))
      return false;
    results = *given;
    auto compiled =
        engine.plans().plan(function, call, [&](const CodeRequest &code, LowerCode lower) {
          return file.add(code, lower);
        });
    if (compiled)
      image.plans.push_back(compiled);
    return compiled != nullptr;
  }

  Engine &engine;
  const ExportRequest &request;
  Operation *function;
  ObjectFile file;
  rt::exported::Image image;
  std::vector<rt::Slot> arguments;
  std::vector<rt::Ref<rt::Object>> held;
  std::set<const rt::Storage *> leftOut;
  /// The values that the user has not given.
  std::vector<std::string> assumed;
  /// The model's fields that are booleans, each with the value that it was made with.
  std::vector<std::pair<rt::Slot *, rt::Slot>> switches;
  Ports results;
  std::vector<rt::Statics *> statics;
  std::vector<rt::Statics *> uninitialized;
};

} // namespace

std::optional<ExportedFiles> exportFunction(Engine &engine, const ExportRequest &request) {
  return Exporter(engine, request).run();
}

} // namespace oblea
