// Types, and the objects other than tensors.
#include "bindings/c/Api.h"
#include "runtime/object/Cycles.h"
#include "runtime/system/FloatMode.h"
#include "llvm/Support/JSON.h"

using namespace oblea;
using namespace oblea::api;
using rt::ErrorCode;
using rt::TypeInfo;

namespace {

/// A function value's captures have no names, and so are no fields.
std::span<const rt::Field> fieldsOf(const TypeInfo *type) {
  return type && type->kind == TypeInfo::Instance ? type->fields : std::span<const rt::Field>();
}

const TypeInfo &typeAt(const rt::Object &object, size_t index) {
  const TypeInfo &type = *object.type;
  return type.kind == TypeInfo::Array ? *type.item : *type.fields[index].type;
}

bool checkIndex(const oblea_object *object, size_t index) {
  size_t count = oblea_object_count(object);
  return require(object, "object") &&
         (index < count || index < unwrap(object)->type->fields.size() ||
          rt::fail(ErrorCode::Index, "there is no item or field " + std::to_string(index) +
                                         " in this " + unwrap(object)->type->name + ", which has " +
                                         std::to_string(count)));
}

rt::Slot slotAt(rt::Object &object, size_t index) {
  return object.type->kind == TypeInfo::Array
             ? static_cast<rt::Array &>(object).at(static_cast<int64_t>(index))
             : static_cast<rt::Instance &>(object).fields()[index];
}

bool store(rt::Object &object, size_t index, const oblea_value &value) {
  const TypeInfo &type = typeAt(object, index);
  bool isArray = object.type->kind == TypeInfo::Array;
  rt::Slot slot = 0;
  if (!toSlot(value, type, slot))
    return blame((isArray ? "item " + std::to_string(index)
                          : "field '" + object.type->fields[index].name + "'") +
                 " of " + object.type->name);
  if (type.isReference()) {
    rt::retain(rt::asObject(slot));
    rt::replaceReference(&object, &rt::referenceAt(object, static_cast<int64_t>(index)),
                         rt::asObject(slot));
  } else if (isArray) {
    static_cast<rt::Array &>(object).initialize(static_cast<int64_t>(index), slot);
  } else {
    static_cast<rt::Instance &>(object).fields()[index] = slot;
  }
  return true;
}

rt::Object *allocate(const TypeInfo &type, size_t count) {
  if (type.kind == TypeInfo::Array)
    return rt::newArray(type, static_cast<int64_t>(count));
  if (type.kind != TypeInfo::Instance || !type.origin)
    rt::fail(ErrorCode::Type, "a " + type.name + " cannot be made of items or fields");
  else if (static_cast<oblea_module *>(type.owner)->abstractClasses.contains(type.origin))
    rt::fail(ErrorCode::Type, type.name + " has methods without a body, and so cannot be made of "
                                          "fields; pass an object that a function returned");
  else if (count != type.fields.size())
    rt::fail(ErrorCode::Type, "the number of fields of " + type.name + " is " +
                                  std::to_string(type.fields.size()) + ", not " +
                                  std::to_string(count));
  else
    return rt::newInstance(type);
  return nullptr;
}

} // namespace

oblea_kind oblea_type_kind(const oblea_type *type) {
  // By `TypeInfo::Kind`, which is free to change.
  constexpr oblea_kind kinds[] = {OBLEA_KIND_VOID,    OBLEA_KIND_SCALAR, OBLEA_KIND_STRING,
                                  OBLEA_KIND_ARRAY,   OBLEA_KIND_TENSOR, OBLEA_KIND_INSTANCE,
                                  OBLEA_KIND_FUNCTION};
  return type ? kinds[unwrap(type)->kind] : OBLEA_KIND_VOID;
}

const char *oblea_type_name(const oblea_type *type) {
  if (!type)
    return nullptr;
  const TypeInfo &info = *unwrap(type);
  return (info.signature ? info.signature : &info)->name.c_str();
}

oblea_dtype oblea_type_dtype(const oblea_type *type) {
  oblea_kind kind = oblea_type_kind(type);
  return kind == OBLEA_KIND_SCALAR || kind == OBLEA_KIND_TENSOR ? toDlpack(unwrap(type)->dtype)
                                                                : oblea_dtype{};
}

const oblea_type *oblea_type_item(const oblea_type *type) {
  return type ? wrap(unwrap(type)->item) : nullptr;
}

size_t oblea_type_field_count(const oblea_type *type) { return fieldsOf(unwrap(type)).size(); }

const char *oblea_type_field_name(const oblea_type *type, size_t index) {
  auto fields = fieldsOf(unwrap(type));
  return index < fields.size() ? fields[index].name.c_str() : nullptr;
}

const oblea_type *oblea_type_field_type(const oblea_type *type, size_t index) {
  auto fields = fieldsOf(unwrap(type));
  return index < fields.size() ? wrap(fields[index].type) : nullptr;
}

const oblea_type *oblea_type_part(const oblea_type *type, size_t index) {
  if (!type || unwrap(type)->item)
    return oblea_type_item(type);
  return index < unwrap(type)->fields.size() ? wrap(unwrap(type)->fields[index].type) : nullptr;
}

void oblea_retain(oblea_object *object) {
  if (object)
    rt::retain(unwrap(handOut(unwrap(object))));
}

void oblea_release(oblea_object *object) {
  if (!object)
    return;
  auto *module = static_cast<oblea_module *>(unwrap(object)->type->owner);
  rt::catchingExceptions([&] {
    rt::release(unwrap(object));
    return true;
  });
  if (module)
    releaseModule(module);
}

const oblea_type *oblea_object_type(const oblea_object *object) {
  return object ? wrap(unwrap(object)->type) : nullptr;
}

oblea_status oblea_object_new(const oblea_type *type, const oblea_value *values, size_t count,
                              oblea_object **object, oblea_error **error) {
  rt::OwnFloatMode mode;
  return checked(error, [&] {
    if (object)
      *object = nullptr;
    if (!require(object, "object") || !require(type, "type") ||
        (count > 0 && !require(values, "values")))
      return false;
    rt::Ref<rt::Object> made(allocate(*unwrap(type), count));
    if (!made)
      return false;
    for (size_t i = 0; i < count; ++i)
      if (!store(*made, i, values[i]))
        return false;
    *object = handOut(made.take());
    return true;
  });
}

oblea_status oblea_object_blank(const oblea_type *type, size_t count, oblea_object **object,
                                oblea_error **error) {
  return checked(error, [&] {
    if (object)
      *object = nullptr;
    if (!require(object, "object") || !require(type, "type"))
      return false;
    const TypeInfo &info = *unwrap(type);
    rt::Object *made = info.signature ? rt::newInstance(info)
                                      : allocate(info, info.item ? count : info.fields.size());
    *object = made ? handOut(made) : nullptr;
    return made != nullptr;
  });
}

size_t oblea_object_count(const oblea_object *object) {
  const oblea_type *type = oblea_object_type(object);
  return oblea_type_kind(type) == OBLEA_KIND_ARRAY ? static_cast<rt::Array *>(unwrap(object))->count
                                                   : oblea_type_field_count(type);
}

oblea_status oblea_object_get(const oblea_object *object, size_t index, oblea_value *value,
                              oblea_error **error) {
  rt::OwnFloatMode mode;
  return checked(error, [&] {
    if (value)
      *value = {};
    if (!require(value, "value") || !checkIndex(object, index))
      return false;
    const TypeInfo &type = typeAt(*unwrap(object), index);
    rt::Slot slot = slotAt(*unwrap(object), index);
    if (type.isReference())
      rt::retain(rt::asObject(slot));
    return toValue(slot, type, *value);
  });
}

oblea_status oblea_object_set(oblea_object *object, size_t index, oblea_value value,
                              oblea_error **error) {
  rt::OwnFloatMode mode;
  DeferredReleases deferred;
  return checked(error,
                 [&] { return checkIndex(object, index) && store(*unwrap(object), index, value); });
}

oblea_status oblea_object_field(const oblea_object *object, const char *name, oblea_value *value,
                                oblea_error **error) {
  auto fields = fieldsOf(unwrap(oblea_object_type(object)));
  for (size_t i = 0; name && i < fields.size(); ++i)
    if (fields[i].name == name)
      return oblea_object_get(object, i, value, error);
  return checked(error, [&] {
    if (value)
      *value = {};
    return require(object, "object") && require(name, "name") &&
           rt::fail(ErrorCode::Name, unwrap(object)->type->name + " has no field '" + name + "'");
  });
}

oblea_status oblea_string_new(const char *text, size_t length, oblea_object **string,
                              oblea_error **error) {
  return checked(error, [&] {
    if (string)
      *string = nullptr;
    if (!require(string, "string") || (length > 0 && !require(text, "text")))
      return false;
    if (!llvm::json::isUTF8({text, length}))
      return rt::fail(ErrorCode::Data, "this text is not UTF-8");
    *string = wrap(rt::newString({text, length}));
    return *string != nullptr;
  });
}

const char *oblea_string_text(const oblea_object *string, size_t *length) {
  std::string_view text;
  if (oblea_type_kind(oblea_object_type(string)) == OBLEA_KIND_STRING)
    text = static_cast<rt::Array *>(unwrap(string))->text();
  if (length)
    *length = text.size();
  return text.data();
}
