#include "runtime/exported/Model.h"

#include "runtime/data/Checkpoint.h"

#include <cstring>

#ifdef __x86_64__
#define _Bool bool // NOLINT(bugprone-reserved-identifier,readability-identifier-naming): C's name.
#include <sys/platform/x86.h>
#endif

namespace oblea::rt::exported {
namespace {

static_assert(maxRank <= std::size(oblea_export_shape().extents));

bool hasFeature([[maybe_unused]] const std::string &name) {
#ifdef __x86_64__
  const std::map<std::string, bool> active = {
      {"avx2", CPU_FEATURE_ACTIVE(AVX2)},         {"fma", CPU_FEATURE_ACTIVE(FMA)},
      {"f16c", CPU_FEATURE_ACTIVE(F16C)},         {"bmi2", CPU_FEATURE_ACTIVE(BMI2)},
      {"avx512f", CPU_FEATURE_ACTIVE(AVX512F)},   {"avx512vl", CPU_FEATURE_ACTIVE(AVX512VL)},
      {"avx512bw", CPU_FEATURE_ACTIVE(AVX512BW)}, {"avx512dq", CPU_FEATURE_ACTIVE(AVX512DQ)}};
  return active.contains(name) && active.at(name);
#else
  return false;
#endif
}

std::span<const char> bytesOf(const Port &port, const oblea_export_buffer &buffer) {
  return {static_cast<const char *>(buffer.data),
          static_cast<size_t>(Layout::rowMajor(port.shape).size() * byteSize(port.type->dtype))};
}

bool overlap(std::span<const char> left, std::span<const char> right) {
  return !left.empty() && !right.empty() &&
         std::less()(left.data(), std::to_address(right.end())) &&
         std::less()(right.data(), std::to_address(left.end()));
}

/// An argument or a field that the first plan's failing guard follows from.
std::string causeOfMisfit(const Image &image, const PlanRequest &request) {
  const std::vector<Instruction> &prologue = image.plans.front()->prologue;
  std::vector<Slot> slots(prologue.size());
  std::span<Object *const> objects = request.signature.objects();
  size_t at = runPrologue(prologue, request.arguments, objects.data(), slots.data());
  while (prologue[at].opcode >= Opcode::Guard)
    at = prologue[prologue[at].a].opcode == Opcode::Constant &&
                 prologue[at].opcode != Opcode::Guard && std::cmp_less(prologue[at].b, at)
             ? prologue[at].b
             : prologue[at].a;
  const Instruction &source = prologue[at];
  if (source.opcode == Opcode::Field) {
    const TypeInfo &holder = *objects[source.a]->type;
    return "field '" + holder.fields[source.immediate].name + "' of " + holder.name;
  }
  for (const Port &port : image.ports)
    if (source.opcode == Opcode::Argument && port.use != Port::Result &&
        port.path[0] == source.immediate)
      return "'" + port.name + "'";
  return "a number";
}

/// False if the data has chosen a result of another form.
bool copyOut(const Port &port, Slot value, char *target) {
  for (int64_t step : port.path) {
    Object *holder = asObject(value);
    if (!holder || (holder->type->kind == TypeInfo::Array && step >= asObject<Array>(value)->count))
      return false;
    value = holder->type->kind == TypeInfo::Array ? asObject<Array>(value)->at(step)
                                                  : asObject<Instance>(value)->fields()[step];
  }
  if (!port.isTensor()) {
    std::memcpy(target, &value, byteSize(port.type->dtype));
    return true;
  }
  const auto *tensor = asObject<Tensor>(value);
  if (!tensor || !std::ranges::equal(tensor->layout.shape(), port.shape))
    return false;
  copyElements(tensor->dtype(), target, Layout::rowMajor(port.shape), tensor->data, tensor->layout);
  return true;
}

} // namespace

Status Model::open(const oblea_export_program &program, const char *checkpoint, const char *part) {
  std::optional<Image> found = read(program, types);
  if (!found)
    return refuse(OBLEA_EXPORT_WRONG_VERSION,
                  "this function was exported by another build of Oblea than the runtime's");
  image = std::move(*found);
  for (const std::string &feature : image.features)
    if (!hasFeature(feature))
      return refuse(OBLEA_EXPORT_WRONG_PROCESSOR,
                    "this processor lacks " + feature + "; export for an older one with --cpu");
  auto restored = restore(std::exchange(image.objects, {}));
  if (!restored)
    return OBLEA_EXPORT_OUT_OF_MEMORY;
  objects = std::move(*restored);

  Signature signature;
  arguments = image.arguments;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!image.parameters[i]->isReference())
      continue;
    arguments[i] = arguments[i] < 0 ? 0 : asSlot(objects[arguments[i]].get());
    signature.add(asObject(arguments[i]));
  }
  for (Slot number : image.statics) {
    Statics &fields = statics.emplace_back();
    fields.ready = fields.instance = static_cast<Instance *>(objects[number].get());
    signature.add(fields.instance);
  }
  signature.finish(true);
  plannedKey.assign(signature.key().begin(), signature.key().end());
  callable.emplace(image.parameters, [this](PlanRequest &request) { return plan(request); });
  Status status = load(checkpoint, part);
  return status ? status : run(nullptr);
}

Status Model::load(const char *checkpoint, const char *part) {
  if (image.model < 0)
    return OBLEA_EXPORT_OK;
  if (!checkpoint)
    return refuse(OBLEA_EXPORT_BAD_ARGUMENT, "the model's weights need a checkpoint");
  return data::loadCheckpoint(checkpoint, *asObject(arguments[image.model]), {part ? part : ""})
             ? OBLEA_EXPORT_OK
             : OBLEA_EXPORT_BAD_CHECKPOINT;
}

Status Model::save(const char *checkpoint) {
  if (image.model < 0 || !checkpoint)
    return refuse(OBLEA_EXPORT_BAD_ARGUMENT,
                  checkpoint ? "this function has no model" : "the checkpoint's path is null");
  return data::saveCheckpoint(checkpoint, *asObject(arguments[image.model]))
             ? OBLEA_EXPORT_OK
             : OBLEA_EXPORT_BAD_CHECKPOINT;
}

std::shared_ptr<const Plan> Model::plan(PlanRequest &request) {
  if (request.statics.size() < statics.size()) {
    request.missingStatics = &statics[request.statics.size()];
    return nullptr;
  }
  request.readsLongArrays = true;
  bool isAlike = std::ranges::equal(request.signature.key(), plannedKey);
  auto found =
      isAlike ? image.planFor(request.arguments, request.signature.objects().data()) : nullptr;
  if (!found)
    misfit = isAlike ? causeOfMisfit(image, request) : "the model's form";
  return found;
}

Status Model::run(Slot *result) {
  misfit.clear();
  if (callable->call(result, arguments.data()))
    return OBLEA_EXPORT_OK;
  if (misfit.empty())
    return OBLEA_EXPORT_RUN_ERROR;
  return refuse(OBLEA_EXPORT_WRONG_SHAPE,
                misfit + " is not as this function was exported for, and decides a shape, a branch "
                         "or an assert; oblea export takes its value with --with");
}

Status Model::check(const oblea_export_buffer *buffers) const {
  for (size_t i = 0; i < image.ports.size(); ++i) {
    const Port &port = image.ports[i];
    if (const oblea_export_shape *given = buffers[i].shape;
        port.isTensor() && (given->rank != std::ssize(port.shape) ||
                            !std::equal(port.shape.begin(), port.shape.end(), given->extents)))
      return refuse(OBLEA_EXPORT_WRONG_SHAPE,
                    "'" + port.name + "' must have shape " + toString(port.shape) + ", not " +
                        toString({given->extents, static_cast<size_t>(std::clamp<int64_t>(
                                                      given->rank, 0, maxRank))}));
    std::span<const char> own = bytesOf(port, buffers[i]);
    if ((!own.data() && !own.empty() && port.use != Port::Result) ||
        std::bit_cast<uintptr_t>(own.data()) % byteSize(port.type->dtype) != 0)
      return refuse(OBLEA_EXPORT_BAD_ARGUMENT, "'" + port.name + "' is null or not aligned");
    for (size_t j = 0; j < i && own.data(); ++j)
      if ((port.use != Port::Read || image.ports[j].use != Port::Read) && buffers[j].data &&
          overlap(own, bytesOf(image.ports[j], buffers[j])))
        return refuse(OBLEA_EXPORT_BAD_ARGUMENT,
                      "'" + port.name + "' overlaps '" + image.ports[j].name + "'");
  }
  return OBLEA_EXPORT_OK;
}

Status Model::call(const oblea_export_buffer *buffers) {
  if (Status status = check(buffers))
    return status;
  auto dataOf = [&](const Port &port) {
    return static_cast<char *>(const_cast<void *>(buffers[&port - image.ports.data()].data));
  };
  for (const Port &port : image.ports)
    if (port.use != Port::Result && port.isTensor())
      asObject<Tensor>(arguments[port.path[0]])->data = dataOf(port);
    else if (port.use != Port::Result)
      arguments[port.path[0]] = loadScalar(port.type->dtype, dataOf(port));
  Slot result = 0;
  if (Status status = run(&result))
    return status;
  const Plan &plan = *image.plans.front();
  bool isObject = plan.result >= 0 && plan.nodes[plan.result].type->isReference();
  Ref<Object> held(isObject ? asObject(result) : nullptr);
  for (const Port &port : image.ports)
    if (port.use == Port::Result && dataOf(port) && !copyOut(port, result, dataOf(port)))
      return refuse(OBLEA_EXPORT_WRONG_SHAPE, "'" + port.name + "' has come out in another shape");
  return OBLEA_EXPORT_OK;
}

} // namespace oblea::rt::exported
