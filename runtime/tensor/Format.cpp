#include "runtime/tensor/Format.h"

#include "runtime/system/Utf8.h"
#include "runtime/tensor/Tensor.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace oblea::rt {
namespace {

constexpr int64_t longestInFull = 1000;
constexpr int64_t edgeItems = 3;
constexpr size_t deepestNesting = 16;

std::optional<FormatSpec> parseSpec(std::string_view text) {
  FormatSpec spec;
  auto accept = [&](std::string_view choices) -> char {
    if (text.empty() || choices.find(text.front()) == std::string_view::npos)
      return 0;
    char found = text.front();
    text.remove_prefix(1);
    return found;
  };
  auto number = [&] {
    int value = -1;
    for (int digits = 0; digits < 3; ++digits)
      if (char digit = accept("0123456789"))
        value = std::max(value, 0) * 10 + (digit - '0');
    return value;
  };
  if (!text.empty() && !accept(":"))
    return std::nullopt;
  spec.align = accept("<>");
  spec.plus = accept("+");
  spec.zeroPad = accept("0");
  spec.width = std::max(number(), 0);
  spec.grouped = accept(",");
  if (accept(".")) {
    spec.precision = number();
    if (spec.precision < 0)
      return std::nullopt;
  }
  spec.style = accept("fegdxs%");
  return text.empty() ? std::optional(spec) : std::nullopt;
}

std::string numberText(DType type, Slot value, const FormatSpec &spec) {
  // Room for the largest double in fixed notation at the largest precision.
  std::array<char, 1400> buffer;
  char *end = buffer.data() + buffer.size();
  bool floatStyle =
      spec.style == 'f' || spec.style == 'e' || spec.style == 'g' || spec.style == '%';
  if (!isFloat(type) && !floatStyle)
    return {buffer.data(),
            std::to_chars(buffer.data(), end, value, spec.style == 'x' ? 16 : 10).ptr};
  double number = toDouble(type, value) * (spec.style == '%' ? 100 : 1);
  if (std::isnan(number))
    return "nan";
  auto format = spec.style == 'f' || spec.style == '%' ? std::chars_format::fixed
                : spec.style == 'e'                    ? std::chars_format::scientific
                                                       : std::chars_format::general;
  int precision = spec.precision < 0 ? 6 : spec.precision;
  std::string text(buffer.data(), std::to_chars(buffer.data(), end, number, format, precision).ptr);
  return spec.style == '%' ? text + "%" : text;
}

class Printer {
public:
  Printer(std::string &out, const FormatSpec &spec) : out(out), spec(spec) {}

  void print(const TypeInfo &type, Slot value) {
    if (!type.isReference()) {
      printScalar(type.dtype, value);
      return;
    }
    Object *object = asObject(value);
    if (!object) {
      out += "null";
    } else if (open.size() >= deepestNesting || std::ranges::count(open, object)) {
      out += "...";
    } else {
      open.push_back(object);
      printObject(object);
      open.pop_back();
    }
  }

  bool succeeded = true;

private:
  void pad(std::string_view text, char align) {
    std::string padding(std::max<int64_t>(spec.width - countCodePoints(text), 0), ' ');
    bool left = (spec.align ? spec.align : align) == '<';
    out.append(left ? "" : padding).append(text).append(left ? padding : "");
  }

  void printScalar(DType type, Slot value) {
    if (type == DType::Bool) {
      pad(value ? "true" : "false", '<');
      return;
    }
    std::string text = numberText(type, value, spec);
    if (spec.plus && text.front() != '-')
      text.insert(0, "+");
    size_t first = text.front() == '-' || text.front() == '+' ? 1 : 0;
    if (spec.grouped)
      for (size_t at = std::min(text.find_first_not_of("0123456789", first), text.size());
           at > first + 3; at -= 3)
        text.insert(at - 3, ",");
    if (spec.zeroPad && std::ssize(text) < spec.width)
      text.insert(first, spec.width - text.size(), '0');
    pad(text, '>');
  }

  template <typename PrintItem> void printList(int64_t count, bool elide, PrintItem printItem) {
    out += '[';
    for (int64_t i = 0; i < count; ++i) {
      if (i)
        out += ", ";
      if (elide && i == edgeItems && count > 2 * edgeItems) {
        out += "..., ";
        i = count - edgeItems;
      }
      printItem(i);
    }
    out += ']';
  }

  void printAxis(const Tensor &tensor, int64_t axis, int64_t offset, bool elide) {
    const Layout &layout = tensor.layout;
    if (axis < layout.rank) {
      printList(layout.extents[axis], elide, [&](int64_t i) {
        printAxis(tensor, axis + 1, offset + i * layout.steps[axis], elide);
      });
      return;
    }
    succeeded = succeeded && tensor.onHost(tensor.address(offset), Access::Read);
    if (succeeded)
      printScalar(tensor.dtype(), loadScalar(tensor.dtype(), tensor.address(offset)));
  }

  void printObject(Object *object) {
    const TypeInfo &type = *object->type;
    if (type.kind == TypeInfo::String) {
      pad(static_cast<Array *>(object)->text(), '<');
    } else if (type.kind == TypeInfo::Array) {
      auto *array = static_cast<Array *>(object);
      printList(array->count, array->count > longestInFull,
                [&](int64_t i) { print(*type.item, array->at(i)); });
    } else if (type.kind == TypeInfo::Tensor) {
      auto *tensor = static_cast<Tensor *>(object);
      // An empty tensor still prints a pair of brackets for each position of its leading axes.
      int64_t printed = 1;
      for (int64_t axis = 0; axis < tensor->layout.rank && tensor->layout.extents[axis]; ++axis)
        printed *= tensor->layout.extents[axis];
      printAxis(*tensor, 0, 0, printed > longestInFull);
    } else if (type.kind == TypeInfo::Function) {
      out += "<function>";
    } else if (type.isTuple()) {
      for (size_t i = 0; i < type.fields.size(); ++i) {
        out += i ? ", " : "(";
        print(*type.fields[i].type, static_cast<Instance *>(object)->fields()[i]);
      }
      out += ')';
    } else {
      out += type.name.substr(0, type.name.find('<')) + "{";
      for (size_t i = 0; i < type.fields.size(); ++i) {
        out += (i ? ", " : "") + type.fields[i].name + "=";
        print(*type.fields[i].type, static_cast<Instance *>(object)->fields()[i]);
      }
      out += '}';
    }
  }

  std::string &out;
  const FormatSpec &spec;
  std::vector<Object *> open;
};

} // namespace

std::optional<std::vector<FormatPiece>> parsePattern(std::string_view pattern, size_t valueCount,
                                                     std::string &problem) {
  std::vector<FormatPiece> pieces(1);
  for (size_t at = 0; at < pattern.size(); ++at) {
    std::string_view rest = pattern.substr(at);
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      pieces.back().text += pattern[at++];
    } else if (rest.starts_with("{}") || rest.starts_with("{:")) {
      size_t close = rest.find('}');
      if (close != std::string_view::npos)
        pieces.back().placeholder = parseSpec(rest.substr(1, close - 1));
      if (!pieces.back().placeholder) {
        problem = "'" + std::string(rest.substr(0, std::min(close, rest.size() - 1) + 1)) +
                  "' is no placeholder; write '{}', '{:.3f}' or '{:8d}', or '{{' for a brace";
        return std::nullopt;
      }
      pieces.emplace_back();
      at += close;
    } else {
      pieces.back().text += pattern[at];
    }
  }
  if (pieces.size() - 1 == valueCount)
    return pieces;
  problem = "the pattern has " + std::to_string(pieces.size() - 1) +
            (pieces.size() == 2 ? " placeholder for " : " placeholders for ") +
            std::to_string(valueCount) + (valueCount == 1 ? " value" : " values");
  return std::nullopt;
}

bool appendValue(std::string &out, const TypeInfo &type, Slot value, const FormatSpec &spec) {
  Printer printer(out, spec);
  printer.print(type, value);
  return printer.succeeded;
}

} // namespace oblea::rt
