// Between the caller's values and the runtime's slots.
#include "bindings/c/Api.h"

namespace oblea::api {
namespace {

using rt::DType;
using rt::TypeInfo;

uint8_t dlpackCodeOf(DType type) {
  switch (rt::classOf(type)) {
  case rt::NumberClass::Boolean:
    return OBLEA_BOOL;
  case rt::NumberClass::Unsigned:
    return OBLEA_UINT;
  case rt::NumberClass::Signed:
    return OBLEA_INT;
  case rt::NumberClass::Float:
    return OBLEA_FLOAT;
  case rt::NumberClass::BrainFloat:
    return OBLEA_BFLOAT;
  }
}

bool fits(const TypeInfo &type, const TypeInfo &wanted) {
  if (&type == &wanted)
    return true;
  if (type.kind != wanted.kind || type.owner != wanted.owner || type.kind < TypeInfo::Instance)
    return false;
  return llvm::is_contained(type.supertypes, wanted.supertypes.front());
}

std::string describe(const oblea_value &value, const TypeInfo &wanted) {
  switch (value.tag) {
  case OBLEA_VALUE_NONE:
    return "null";
  case OBLEA_VALUE_BOOL:
    return "a boolean";
  case OBLEA_VALUE_INTEGER:
    return "the integer " + std::to_string(value.as.integer);
  case OBLEA_VALUE_REAL:
    return "a real number";
  case OBLEA_VALUE_OBJECT:
    break;
  default:
    return "a value with the unknown tag " + std::to_string(value.tag);
  }
  if (!value.as.object)
    return "null";
  const TypeInfo &type = *unwrap(value.as.object)->type;
  if (type.kind == TypeInfo::Tensor && wanted.kind == TypeInfo::Tensor)
    return type.name + "; convert the tensor to " + std::string(rt::nameOf(wanted.dtype)) +
           ", or change the declaration";
  return (type.signature ? type.signature : &type)->name +
         (type.owner && wanted.owner && type.owner != wanted.owner ? " of another module" : "");
}

/// Rounds once.
rt::Slot toFloat(const oblea_value &value, DType type) {
  bool isReal = value.tag == OBLEA_VALUE_REAL;
  if (type == DType::Float64)
    return std::bit_cast<rt::Slot>(isReal ? value.as.real : static_cast<double>(value.as.integer));
  if (type == DType::Float32)
    return std::bit_cast<uint32_t>(isReal ? static_cast<float>(value.as.real)
                                          : static_cast<float>(value.as.integer));
  using llvm::APFloat;
  const llvm::fltSemantics &format =
      type == DType::Float16 ? APFloat::IEEEhalf() : APFloat::BFloat();
  APFloat number = isReal ? APFloat(value.as.real) : APFloat(format);
  bool inexact = false;
  if (isReal)
    number.convert(format, APFloat::rmNearestTiesToEven, &inexact);
  else
    number.convertFromAPInt(llvm::APInt(64, value.as.integer, true), true,
                            APFloat::rmNearestTiesToEven);
  return static_cast<rt::Slot>(number.bitcastToAPInt().getZExtValue());
}

std::optional<rt::Slot> convert(const oblea_value &value, const TypeInfo &type) {
  if (type.isReference()) {
    if (value.tag == OBLEA_VALUE_NONE)
      return 0;
    rt::Object *object = unwrap(value.as.object);
    if (value.tag == OBLEA_VALUE_OBJECT && (!object || fits(*object->type, type)))
      return rt::asSlot(object);
  } else if (type.dtype == DType::Bool) {
    if (value.tag == OBLEA_VALUE_BOOL)
      return value.as.integer != 0;
  } else if (rt::isFloat(type.dtype)) {
    if (value.tag == OBLEA_VALUE_INTEGER || value.tag == OBLEA_VALUE_REAL)
      return toFloat(value, type.dtype);
  } else if (value.tag == OBLEA_VALUE_INTEGER &&
             rt::wrapInteger(type.dtype, value.as.integer) == value.as.integer) {
    return value.as.integer;
  }
  return std::nullopt;
}

} // namespace

oblea_dtype toDlpack(DType type) {
  return {dlpackCodeOf(type), static_cast<uint8_t>(8 * rt::byteSize(type)), 1};
}

std::optional<DType> fromDlpack(oblea_dtype type) {
  for (const rt::DTypeInfo &known : rt::allDTypes)
    if (type.lanes == 1 && type.code == dlpackCodeOf(known.type) && type.bits == 8 * known.bytes)
      return known.type;
  return std::nullopt;
}

bool toSlot(const oblea_value &value, const TypeInfo &type, rt::Slot &slot) {
  std::optional<rt::Slot> converted = convert(value, type);
  slot = converted.value_or(0);
  return converted ||
         rt::fail(rt::ErrorCode::Type, " needs " + type.name + ", not " + describe(value, type));
}

bool blame(const std::string &subject) {
  rt::pendingError().message.insert(0, subject);
  return false;
}

oblea_object *handOut(rt::Object *object) {
  if (auto *module = static_cast<oblea_module *>(object->type->owner))
    module->references.fetch_add(1, std::memory_order_relaxed);
  return wrap(object);
}

bool toValue(rt::Slot slot, const TypeInfo &type, oblea_value &value) {
  value = {};
  if (type.kind == TypeInfo::Scalar) {
    // Host code leaves the bytes above a narrow value undefined.
    rt::Slot bits = rt::loadScalar(type.dtype, &slot);
    value = type.dtype == DType::Bool ? oblea_bool_value(bits != 0)
            : rt::isFloat(type.dtype) ? oblea_real_value(rt::toDouble(type.dtype, bits))
                                      : oblea_integer_value(bits);
  } else if (rt::Object *object = rt::asObject(slot); object && type.isReference()) {
    // A literal dies with its module, and a string's type does not say which that is.
    if (type.kind == TypeInfo::String && rt::isConstant(*object))
      object = rt::newString(static_cast<rt::Array *>(object)->text());
    if (!object)
      return false;
    value = oblea_object_value(handOut(object));
  }
  return true;
}

} // namespace oblea::api
