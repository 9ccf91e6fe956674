#include "frontend/uir/Program.h"

#include "frontend/uir/Checker.h"
#include "frontend/uir/Ordering.h"
#include "runtime/data/Elements.h"
#include "runtime/data/Messages.h"
#include "runtime/data/Source.h"
#include "llvm/Support/Path.h"

#include <cstring>

namespace oblea::uir {
namespace {

bool readContents(Array &array, StringRef folder) {
  const Node &memory = *array.last;
  std::optional<rt::data::Bytes> bytes =
      rt::data::readSource({array.url.str(), array.sha256.str(), folder.str(),
                            memory.size() * rt::byteSize(memory.type)});
  if (!bytes)
    return false;
  std::string_view stored = bytes->view();
  if (memory.type == rt::DType::Bool && !rt::data::checkBooleans(stored))
    return rt::data::failIn(array.url);
  array.contents = rt::Ref(rt::newTensor(memory.type, rt::Layout::rowMajor(memory.shape)));
  if (array.contents)
    std::memcpy(array.contents->data, stored.data(), stored.size());
  return static_cast<bool>(array.contents);
}

} // namespace

std::unique_ptr<Program> readProgram(const std::string &path) {
  auto program = std::make_unique<Program>();
  if (!program->text.read(path))
    return nullptr;
  Checker checker(*program);
  for (size_t line = 1; line <= program->text.lineCount(); ++line) {
    std::optional<Statement> statement = program->text.parseLine(line);
    if (!statement || (!statement->name.empty() && !checker.add(*statement)))
      return nullptr;
  }
  if (!orderMemory(*program))
    return nullptr;
  // Files come last, so that an invalid program downloads nothing.
  for (Array &array : program->arrays) {
    if (!array.url.empty() && !readContents(array, llvm::sys::path::parent_path(path))) {
      rt::addFrame(program->text.siteOf(array.url));
      return nullptr;
    }
  }
  return program;
}

} // namespace oblea::uir
