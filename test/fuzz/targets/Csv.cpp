#include "runtime/data/Csv.h"

#include "runtime/system/Decode.h"
#include "runtime/system/Error.h"
#include "test/fuzz/Data.h"

#include <cmath>

namespace oblea::fuzz {
namespace {

using namespace rt;
using namespace rt::data;

/// Apart from the sign and payload of NaNs, which text does not keep.
bool areSame(const Tensor &left, const Tensor &right) {
  DType type = left.dtype();
  if (!std::ranges::equal(left.layout.shape(), right.layout.shape()))
    return false;
  for (int64_t i = 0; i < left.layout.size(); ++i) {
    Slot a = loadScalar(type, left.address(i));
    Slot b = loadScalar(type, right.address(i));
    if (a != b &&
        !(isFloat(type) && std::isnan(toDouble(type, a)) && std::isnan(toDouble(type, b))))
      return false;
  }
  return true;
}

void checkRoundTrip(const Tensor &table, const Names &header) {
  std::string text;
  auto append = [&](std::string_view piece) {
    text += piece;
    return true;
  };
  if (!explained(formatCsv(table, header, append)) || text.empty())
    return;
  Ref<Tensor> again = parseCsv(text, table.dtype(), {});
  require(again && areSame(table, *again), "a saved table reads back the same",
          text + pendingError().message);
  require((header.empty() && table.layout.size() == 0) || parseCsvHeader(text, {}) == header,
          "a saved header reads back the same", text);
}

} // namespace

void check(std::string_view input) {
  DType type = rt::allDTypes[input.size() % std::size(rt::allDTypes)].type;
  std::optional<Names> header = parseCsvHeader(input, {});
  explained(header.has_value());
  Ref<Tensor> table = parseCsv(input, type, {});
  if (explained(static_cast<bool>(table))) {
    require(header || decodeText(input).firstInvalid,
            "a table that can be read has a header or none");
    require(table->layout.size() <= std::ssize(input), "a table is no larger than its text");
    bool isNamed = header && std::ssize(*header) == table->layout.extents[1];
    checkRoundTrip(*table, isNamed ? *header : Names());
  }
  Names wanted = {header && !header->empty() ? header->back() : "a"};
  Ref<Tensor> column = parseCsv(input, type, {wanted});
  if (explained(static_cast<bool>(column)))
    require(column->layout.extents[1] == 1, "one name selects one column");
  auto headerLines = static_cast<int64_t>(input.size() % 3);
  explained(static_cast<bool>(parseCsv(input, type, {std::nullopt, headerLines})));
  explained(static_cast<bool>(parseCsv(input, type, {wanted, headerLines})));
}

} // namespace oblea::fuzz
