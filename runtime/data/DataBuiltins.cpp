#include "runtime/data/DataBuiltins.h"

#include "runtime/data/AtomicFile.h"
#include "runtime/data/Blanks.h"
#include "runtime/data/Checkpoint.h"
#include "runtime/data/Files.h"
#include "runtime/data/Idx.h"
#include "runtime/data/Messages.h"
#include "runtime/data/Npy.h"
#include "runtime/system/Decode.h"
#include "runtime/system/Draws.h"

#include <unistd.h>

namespace oblea::rt::data {
namespace {

std::string stringOf(Slot slot) { return std::string(asObject<Array>(slot)->text()); }

bool giveTensor(Slot *result, const Source &source, const std::optional<StoredArray> &array,
                const CallTypes &types) {
  return (array && giveObject(result, toTensor(*array, types.result->dtype))) ||
         failIn(source.location);
}

bool readRaw(Slot *result, const Slot *arguments, const CallTypes &types) {
  Source source = sourceOf(arguments, types);
  Dims shape = asObject<Array>(arguments[1])->items<int64_t>();
  if (!checkShape(shape))
    return false;
  DType type = types.result->dtype;
  source.size = Layout::rowMajor(shape).size() * byteSize(type);
  std::optional<Bytes> bytes = readSource(source);
  return bytes &&
         giveTensor(result, source,
                    StoredArray{storedAs(type), {shape.begin(), shape.end()}, bytes->view()},
                    types);
}

template <std::optional<StoredArray> (*Parse)(std::string_view)>
bool readArray(Slot *result, const Slot *arguments, const CallTypes &types) {
  Source source = sourceOf(arguments, types);
  std::optional<Bytes> bytes = readGunzipped(source);
  return bytes && giveTensor(result, source, Parse(bytes->view()), types);
}

bool readBytes(Slot *result, const Slot *arguments, const CallTypes &types) {
  Source source = sourceOf(arguments, types);
  std::optional<Bytes> bytes = readSource(source);
  return bytes && giveTensor(result, source,
                             StoredArray{StoredType::UInt8, {bytes->size()}, bytes->view()}, types);
}

bool readText(Slot *result, const Slot *arguments, const CallTypes &types) {
  Source source = sourceOf(arguments, types);
  std::optional<Bytes> bytes = readGunzipped(source);
  if (!bytes)
    return false;
  DecodedText decoded = decodeText(bytes->view());
  if (!decoded.firstInvalid)
    return giveObject(result, newString(decoded.text));
  decoded.text.resize(*decoded.firstInvalid);
  fail(ErrorCode::Data, "line " + std::to_string(1 + std::ranges::count(decoded.text, '\n')) +
                            ": " + decoded.describeInvalid() +
                            "; save the file as UTF-8, or read it with Data.bytes");
  return failIn(source.location);
}

bool saveNpy(Slot *, const Slot *arguments, const CallTypes &) {
  const Tensor &tensor = *asObject<Tensor>(arguments[1]);
  StoredType type = storedAs(tensor.dtype());
  std::optional<Bytes> scratch;
  std::optional<std::string_view> elements = elementsOf(tensor, scratch);
  std::optional<Bytes> widened;
  if (elements && type == StoredType::BFloat16) {
    widened = Bytes::allocate(2 * std::ssize(*elements));
    if (!widened || !convertElements({type, {tensor.layout.size()}, *elements}, DType::Float32,
                                     widened->data()))
      return false;
    type = StoredType::Float32;
    elements = widened->view();
  }
  AtomicFile file;
  return elements && file.open(stringOf(arguments[0])) &&
         file.write(npyHeader(type, tensor.layout.shape())) && file.write(*elements) &&
         file.commit();
}

bool saveText(Slot *, const Slot *arguments, const CallTypes &) {
  return writeFile(stringOf(arguments[0]), asObject<Array>(arguments[1])->text());
}

bool exists(Slot *result, const Slot *arguments, const CallTypes &) {
  std::string path = stringOf(arguments[0]);
  return giveScalar(result, path.find('\0') == path.npos && access(path.c_str(), F_OK) == 0);
}

bool createFolder(Slot *, const Slot *arguments, const CallTypes &) {
  return makeFolder(stringOf(arguments[0]));
}

bool save(Slot *, const Slot *arguments, const CallTypes &) {
  return saveCheckpoint(stringOf(arguments[0]), *asObject(arguments[1]));
}

template <bool TensorsOnly> bool load(Slot *result, const Slot *arguments, const CallTypes &types) {
  LoadOptions options{types.arguments.size() > 2 ? stringOf(arguments[2]) : "", TensorsOnly};
  if (types.arguments.size() > 3) {
    for (const Tensor *matrix : asObject<Array>(arguments[3])->items<Tensor *>()) {
      if (!matrix)
        return failNull("matrix");
      if (matrix->layout.rank != 2)
        return fail(ErrorCode::Shape, "only a matrix loads transposed, not shape " +
                                          toString(matrix->layout.shape()));
      options.transposed.insert(matrix);
    }
  }
  auto unused = loadCheckpoint(stringOf(arguments[0]), *asObject(arguments[1]), options);
  return unused && giveStrings(result, *types.result, *unused);
}

/// Takes the path, the object, the part, names and swaps by path, an object that holds further
/// matrices to transpose, and the mark of a new object's blanks.
bool loadMapped(Slot *result, const Slot *arguments, const CallTypes &types) {
  LoadOptions options{.part = stringOf(arguments[2]), .tensorsOnly = true};
  for (const Array *name : asObject<Array>(arguments[3])->items<Array *>())
    options.names.push_back(name ? std::optional<std::string>(name->text()) : std::nullopt);
  for (bool swaps : asObject<Array>(arguments[4])->items<bool>())
    options.swaps.push_back(swaps);
  std::optional<State> matrices = collectState(*asObject(arguments[5]), "", INT64_MAX);
  if (!matrices)
    return false;
  for (const StatePart &matrix : matrices->parts)
    if (matrix.shape.size() == 2)
      options.transposed.insert(matrix.tensor);
  if (types.arguments.size() > 6)
    options.blanks = arguments[6];
  auto unused = loadCheckpoint(stringOf(arguments[0]), *asObject(arguments[1]), options);
  return unused && giveStrings(result, *types.result, *unused);
}

bool listPaths(Slot *result, const Slot *arguments, const CallTypes &types) {
  auto paths = checkpointPaths(*asObject(arguments[0]));
  return paths && giveStrings(result, *types.result, *paths);
}

bool startBlanks(Slot *result, const Slot *, const CallTypes &) {
  return giveScalar(result, beginBlanks());
}

bool blankOrNull(Slot *result, const Slot *arguments, const CallTypes &types) {
  if (!skipsDraws())
    return giveScalar(result, 0);
  return giveObject(result,
                    newBlank(types.result->dtype, asObject<Array>(arguments[0])->items<int64_t>()));
}

bool listNames(Slot *result, const Slot *arguments, const CallTypes &types) {
  auto names = checkpointNames(stringOf(arguments[0]));
  return names && giveStrings(result, *types.result, *names);
}

bool readNamed(Slot *result, const Slot *arguments, const CallTypes &types) {
  return giveObject(result, readCheckpointTensor(stringOf(arguments[0]), stringOf(arguments[1]),
                                                 types.result->dtype));
}

} // namespace

bool checkNotNull(const Slot *arguments, const CallTypes &types) {
  for (size_t i = 0; i < types.arguments.size(); ++i)
    if (types.arguments[i]->isReference() && !arguments[i])
      return fail(ErrorCode::Null, "argument " + std::to_string(i + 1) + " is null");
  return true;
}

Source sourceOf(const Slot *arguments, const CallTypes &types) {
  Source source{.location = stringOf(arguments[0]), .folder = programFolder()};
  size_t last = types.arguments.size() - 1;
  if (last > 0 && types.arguments[last]->kind == TypeInfo::String)
    source.sha256 = stringOf(arguments[last]);
  return source;
}

void addDataBuiltins(BuiltinTable &table) {
  addCsvBuiltins(table);
  table.insert({
      {"data.raw", notNull<readRaw>},
      {"data.idx", notNull<readArray<parseIdx>>},
      {"data.npy", notNull<readArray<parseNpy>>},
      {"data.bytes", notNull<readBytes>},
      {"data.text", notNull<readText>},
      {"data.saveNpy", notNull<saveNpy>},
      {"data.saveText", notNull<saveText>},
      {"data.exists", notNull<exists>},
      {"data.makeFolder", notNull<createFolder>},
      {"checkpoint.save", notNull<save>},
      {"checkpoint.load", notNull<load<false>>},
      {"checkpoint.loadTensors", notNull<load<true>>},
      {"checkpoint.loadMapped", notNull<loadMapped>},
      {"checkpoint.paths", notNull<listPaths>},
      {"blanks.begin", startBlanks},
      {"blanks.tensor", notNull<blankOrNull>},
      {"checkpoint.names", notNull<listNames>},
      {"checkpoint.read", notNull<readNamed>},
  });
}

} // namespace oblea::rt::data
