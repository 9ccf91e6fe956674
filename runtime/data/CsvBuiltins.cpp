// `Data.csv`, `Data.csvHeader` and `Data.saveCsv`.
#include "runtime/data/AtomicFile.h"
#include "runtime/data/Csv.h"
#include "runtime/data/DataBuiltins.h"
#include "runtime/data/Messages.h"

namespace oblea::rt::data {
namespace {

std::optional<Names> namesIn(Slot array) {
  Names names;
  for (const Array *name : asObject<Array>(array)->items<Array *>()) {
    if (!name) {
      failNull("column name");
      return std::nullopt;
    }
    names.emplace_back(name->text());
  }
  return names;
}

bool readTable(Slot *result, const Slot *arguments, const CallTypes &types) {
  bool selects = types.arguments.size() > 1 && types.arguments[1]->kind == TypeInfo::Array;
  std::optional<Names> columns = selects ? namesIn(arguments[1]) : std::nullopt;
  if (selects && !columns)
    return false;
  Source source = sourceOf(arguments, types);
  std::optional<Bytes> bytes = readGunzipped(source);
  return bytes &&
         (giveObject(result, parseCsv(bytes->view(), types.result->dtype, columns).take()) ||
          failIn(source.location));
}

bool readHeader(Slot *result, const Slot *arguments, const CallTypes &types) {
  Source source = sourceOf(arguments, types);
  std::optional<Bytes> bytes = readGunzipped(source);
  if (!bytes)
    return false;
  std::optional<Names> names = parseCsvHeader(bytes->view());
  return names ? giveStrings(result, *types.result, *names) : failIn(source.location);
}

bool saveTable(Slot *, const Slot *arguments, const CallTypes &types) {
  std::optional<Names> header = types.arguments.size() > 2 ? namesIn(arguments[2]) : Names();
  AtomicFile file;
  return header && file.open(std::string(asObject<Array>(arguments[0])->text())) &&
         formatCsv(*asObject<Tensor>(arguments[1]), *header,
                   [&](std::string_view text) { return file.write(text); }) &&
         file.commit();
}

} // namespace

void addCsvBuiltins(BuiltinTable &table) {
  table.insert({
      {"data.csv", notNull<readTable>},
      {"data.csvHeader", notNull<readHeader>},
      {"data.saveCsv", notNull<saveTable>},
  });
}

} // namespace oblea::rt::data
