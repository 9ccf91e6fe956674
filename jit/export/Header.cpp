#include "jit/export/Header.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

namespace oblea {
namespace {

using rt::exported::Port;

constexpr std::string_view common =
#include "jit/export/Common.inc"
    ;

/// A half is passed as its bits.
std::string typeInC(rt::DType type) {
  switch (type) {
  case rt::DType::Bool:
    return "bool";
  case rt::DType::Float16:
  case rt::DType::BFloat16:
    return "uint16_t";
  case rt::DType::Float32:
    return "float";
  case rt::DType::Float64:
    return "double";
  default:
    return std::string(rt::nameOf(type)) + "_t";
  }
}

/// It is valid in C and is no keyword there, and `taken` has neither it nor the name of its shape.
std::string nameInC(const Port &port, llvm::StringSet<> &taken) {
  std::string name = (port.use == Port::Result ? "" : "in_") + port.name;
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  while (taken.contains(name) || taken.contains(name + "_shape"))
    name += '_';
  taken.insert(name);
  taken.insert(name + "_shape");
  return name;
}

} // namespace

std::string headerFor(const rt::exported::Image &image, const std::string &name) {
  std::string shapes;
  std::string parameters;
  std::string buffers;
  llvm::StringSet<> taken;
  for (const Port &port : image.ports) {
    std::string own = nameInC(port, taken);
    bool isValue = port.use == Port::Read && !port.isTensor();
    parameters += std::string(",\n    ") + (port.use == Port::Read && !isValue ? "const " : "") +
                  typeInC(port.type->dtype) + (isValue ? " " : " *") + own;
    buffers += std::string("\n      {") + (isValue ? "&" : "") + own + ", " +
               (port.isTensor() ? "&" + own + "_shape" : "NULL") + "},";
    if (!port.isTensor())
      continue;
    parameters += ", oblea_export_shape " + own + "_shape";
    shapes += llvm::formatv(
        "static inline oblea_export_shape {0}_{1}_shape(void) {{\n"
        "  oblea_export_shape shape = {{{2}, {{{3}}};\n  return shape;\n}\n\n",
        name, own, port.shape.size(),
        port.shape.empty() ? "0" : llvm::join(llvm::map_range(port.shape, llvm::itostr), ", "));
  }
  bool hasModel = image.model >= 0;
  return "/* Written by oblea export. Link with " + name +
         ".o, the library that `oblea export --print-runtime` names, and -lm. */\n\n" +
         std::string(common) +
         llvm::formatv(R"(
#ifndef OBLEA_EXPORT_{0}_H
#define OBLEA_EXPORT_{0}_H

#ifdef __cplusplus
extern "C" const oblea_export_program {0}_program;
#else
extern const oblea_export_program {0}_program;
#endif

{1}/* {2} */
static inline oblea_export_status {0}_open({3}oblea_export_model **model) {{
  return oblea_export_open(&{0}_program, {4}, model);
}

/* A result that is not wanted may be null. */
static inline oblea_export_status {0}_call(oblea_export_model *model{5}) {{
  const oblea_export_buffer buffers[] = {{{6}
      {{NULL, NULL}};
  return oblea_export_call(&{0}_program, model, buffers);
}

#endif
)",
                       name, shapes,
                       hasModel ? "`part` is the model's path in what was saved, such as \"model\" "
                                  "for a Trainer, or null."
                                : "Give the model to oblea_export_close afterwards.",
                       hasModel ? "const char *checkpoint, const char *part,\n    " : "",
                       hasModel ? "checkpoint, part" : "NULL, NULL", parameters, buffers)
             .str();
}

} // namespace oblea
