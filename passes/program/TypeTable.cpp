#include "passes/program/TypeTable.h"

#include "runtime/object/Cycles.h"
#include "runtime/system/Counters.h"
#include "llvm/ADT/DenseSet.h"

namespace oblea {
namespace {

rt::Object *immortal(rt::Object *object) {
  if (!object)
    throw std::bad_alloc();
  rt::makeConstant(object);
  return object;
}

/// Unlike its spelling, this tells apart classes of one name.
std::string symbolOf(Type function) {
  std::string symbol;
  llvm::raw_string_ostream(symbol) << function;
  return symbol;
}

} // namespace

TypeTable::~TypeTable() {
  for (mlir::StringAttr of : statics.keys())
    releaseStatics(of);
  DenseSet<const rt::TypeInfo *> cyclic;
  for (const rt::TypeInfo &type : storage)
    if (type.isCyclic)
      cyclic.insert(&type);
  if (!cyclic.empty())
    rt::collectCyclesOf([&](const rt::TypeInfo &type) { return cyclic.contains(&type); });
  for (const auto *constants : {&strings, &closures})
    for (rt::Object *constant : constants->values())
      rt::freeConstant(constant);
}

rt::TypeInfo &TypeTable::classNamed(mlir::StringAttr name) {
  rt::TypeInfo *&type = classes[name];
  if (type && type->origin)
    return *type;
  if (!type)
    type = &storage.emplace_back(rt::TypeInfo{.kind = rt::TypeInfo::Instance,
                                              .name = name.strref().split('#').first.str(),
                                              .supertypes = {name.str()},
                                              .owner = owner});
  // A class of the library may be named long before anything creates it.
  if (auto of = symbols.lookup<ir::ClassOp>(name)) {
    type->origin = of.getOperation();
    undescribed.push_back(of);
  }
  markIfCyclic(*type, ir::ObjectType::get(name.getContext(), name));
  return *type;
}

/// Writes only what changes, since other threads may be reading a type that is not new.
void TypeTable::markIfCyclic(rt::TypeInfo &info, Type type) {
  if (!info.mayBeCyclic && graph.mayBeCyclic(type))
    info.mayBeCyclic = true;
  auto *of = static_cast<Operation *>(const_cast<void *>(info.origin));
  if (!info.isCyclic && (of ? graph.isCyclic(cast<ir::ClassOp>(of))
                            : info.kind == rt::TypeInfo::Array && info.mayBeCyclic))
    info.isCyclic = true;
}

bool TypeTable::addClasses(ArrayRef<ir::ClassOp> added) {
  if (!graph.add(added))
    return false;
  for (auto [type, info] : types)
    markIfCyclic(*info, type);
  for (auto [name, info] : classes)
    markIfCyclic(*info, ir::ObjectType::get(name.getContext(), name));
  return true;
}

const rt::TypeInfo &TypeTable::find(Type type) {
  if (ir::isScalar(type))
    return rt::scalarType(ir::toDType(type));
  if (isa<ir::StringType>(type))
    return rt::stringType();
  if (auto handle = dyn_cast<ir::HandleType>(type))
    return rt::tensorType(ir::toDType(handle.getElement()));
  if (auto object = dyn_cast<ir::ObjectType>(type))
    return classNamed(object.getSymbol());
  if (rt::TypeInfo *known = types.lookup(type))
    return *known;
  rt::TypeInfo fresh{.name = ir::spell(type), .owner = owner};
  if (auto array = dyn_cast<ir::ArrayType>(type)) {
    fresh.kind = rt::TypeInfo::Array;
    fresh.item = &find(array.getItem());
  } else if (isa<mlir::FunctionType>(type)) {
    fresh.kind = rt::TypeInfo::Function;
    fresh.supertypes = {symbolOf(type)};
  }
  markIfCyclic(fresh, type);
  return *(types[type] = &storage.emplace_back(std::move(fresh)));
}

void TypeTable::describeClasses() {
  while (!undescribed.empty()) {
    ir::ClassOp of = undescribed.pop_back_val();
    rt::TypeInfo &type = *classes.lookup(of.getSymNameAttr());
    if (of.getClosure()) {
      type.kind = rt::TypeInfo::Function;
      // Its method's receiver has the type of the function.
      auto apply = of.getMethods().getAs<mlir::FlatSymbolRefAttr>(ir::applySelector);
      type.signature = &find(ir::signatureOf(symbols.lookup(apply.getAttr())).getInput(0));
      type.supertypes.push_back(type.signature->supertypes.front());
    }
    for (auto [name, field, frozen] :
         llvm::zip(of.getFieldNames().getAsValueRange<mlir::StringAttr>(),
                   of.getFieldTypes().getAsValueRange<mlir::TypeAttr>(), of.getFrozen()))
      type.fields.push_back({name.str(), &find(field), frozen});
    for (StringRef supertype : of.getSupertypes().getAsValueRange<mlir::StringAttr>())
      if (supertype != of.getSymName())
        type.supertypes.push_back(supertype.str());
    type.resolve = [this, of](int64_t selector) { return findMethod(of, selector); };
  }
}

const rt::TypeInfo &TypeTable::typeOf(Type type) {
  const rt::TypeInfo &found = find(type);
  describeClasses();
  return found;
}

const rt::TypeInfo &TypeTable::typeOf(ir::ClassOp of) {
  const rt::TypeInfo &found = classNamed(of.getSymNameAttr());
  describeClasses();
  return found;
}

rt::Statics &TypeTable::staticsOf(ir::ClassOp of) {
  std::unique_ptr<rt::Statics> &fields = statics[of.getSymNameAttr()];
  if (!fields) {
    mlir::FlatSymbolRefAttr initializer = of.getInitializerAttr();
    fields = std::make_unique<rt::Statics>(nullptr, &typeOf(of), [this, initializer] {
      return !initializer || run(initializer.getAttr());
    });
  }
  return *fields;
}

rt::Object &TypeTable::stringOf(mlir::StringAttr text) {
  rt::Object *&constant = strings[text];
  return *(constant ? constant : constant = immortal(rt::newString(text.strref())));
}

rt::Object &TypeTable::closureOf(ir::ClassOp of) {
  rt::Object *&constant = closures[of.getSymNameAttr()];
  return *(constant ? constant : constant = immortal(rt::newInstance(typeOf(of))));
}

bool TypeTable::hasStatics(mlir::StringAttr of) const {
  auto found = statics.find(of);
  return found != statics.end() && found->second->instance;
}

bool TypeTable::holdsObject(mlir::StringAttr of, size_t field) const {
  return hasStatics(of) && statics.find(of)->second->instance->fields()[field] != 0;
}

void TypeTable::releaseStatics(mlir::StringAttr of) {
  if (!hasStatics(of))
    return;
  // The holder of static fields does not count as alive, but freeing it counts.
  rt::counters.liveObjects.add();
  rt::Statics &fields = *statics.find(of)->second;
  fields.ready = nullptr;
  rt::release(std::exchange(fields.instance, nullptr));
}

void TypeTable::releaseStatics() {
  for (mlir::StringAttr of : statics.keys())
    releaseStatics(of);
  if (llvm::any_of(storage, std::mem_fn(&rt::TypeInfo::isCyclic)))
    rt::collectCycles();
}

void TypeTable::forgetMethods() {
  for (rt::TypeInfo *type : classes.values()) {
    type->methods = nullptr;
    type->methodTables.clear();
  }
}

} // namespace oblea
