#include "jit/llvm/Linker.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/ObjectFileInterface.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"

#include <dlfcn.h>

#ifdef __x86_64__
// Processors without F16C convert halves through these, which no shared library of ours exports.
extern "C" {
float extendHalf(_Float16) __asm__("__extendhfsf2");
_Float16 truncateFloat(float) __asm__("__truncsfhf2");
_Float16 truncateDouble(double) __asm__("__truncdfhf2");
}
#endif

namespace oblea {
namespace {

namespace orc = llvm::orc;

const void *findSupportRoutine(StringRef name) {
#ifdef __x86_64__
  if (name == "__extendhfsf2")
    return reinterpret_cast<const void *>(extendHalf);
  if (name == "__truncsfhf2")
    return reinterpret_cast<const void *>(truncateFloat);
  if (name == "__truncdfhf2")
    return reinterpret_cast<const void *>(truncateDouble);
#endif
  return dlsym(RTLD_DEFAULT, name.str().c_str());
}

class Importer : public orc::DefinitionGenerator {
public:
  explicit Importer(const llvm::StringMap<const void *> &imports) : imports(imports) {}

  llvm::Error tryToGenerate(orc::LookupState &, orc::LookupKind, orc::JITDylib &library,
                            orc::JITDylibLookupFlags, const orc::SymbolLookupSet &wanted) override {
    orc::SymbolMap found;
    for (const auto &[name, flags] : wanted) {
      const void *imported = imports.lookup(*name);
      if (const void *address = imported ? imported : findSupportRoutine(*name))
        found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
    }
    return found.empty() ? llvm::Error::success()
                         : library.define(orc::absoluteSymbols(std::move(found)));
  }

private:
  const llvm::StringMap<const void *> &imports;
};

} // namespace

struct Linker::Session {
  explicit Session(std::unique_ptr<orc::ExecutorProcessControl> process)
      : execution(std::move(process)), layer(execution) {
    execution.setErrorReporter(
        [this](llvm::Error error) { problem = llvm::toString(std::move(error)); });
  }
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;
  ~Session() { llvm::consumeError(execution.endSession()); }

  orc::ExecutionSession execution;
  orc::ObjectLinkingLayer layer;
  /// The cause of the last failure, which a failed lookup does not tell.
  std::string problem;
  uint64_t units = 0;
};

class Linker::Unit : public CodeUnit {
public:
  explicit Unit(std::shared_ptr<Session> owner)
      : session(std::move(owner)),
        library(session->execution.createBareJITDylib(std::to_string(session->units++))) {}
  Unit(const Unit &) = delete;
  Unit &operator=(const Unit &) = delete;
  ~Unit() override {
    llvm::consumeError(session->execution.removeJITDylib(library));
    session->execution.getSymbolStringPool()->clearDeadEntries();
  }

  void *find(StringRef function) override { return functions.lookup(function); }

  std::shared_ptr<Session> session;
  orc::JITDylib &library;
  llvm::StringMap<void *> functions;
};

llvm::Expected<std::unique_ptr<CodeUnit>>
Linker::link(std::unique_ptr<llvm::MemoryBuffer> object,
             const llvm::StringMap<const void *> &imports) {
  if (!session) {
    auto process = orc::SelfExecutorProcessControl::Create(
        nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
    if (!process)
      return process.takeError();
    session = std::make_shared<Session>(std::move(*process));
  }
  auto exports = orc::getObjectFileInterface(session->execution, *object);
  if (!exports)
    return exports.takeError();
  auto wanted = orc::SymbolLookupSet::fromMapKeys(exports->SymbolFlags);
  auto unit = std::make_unique<Unit>(session);
  if (llvm::Error error = session->layer.add(unit->library, std::move(object), std::move(*exports)))
    return error;

  // Looking every function up links the object now, while `imports` exists.
  Importer &importer = unit->library.addGenerator(std::make_unique<Importer>(imports));
  auto found = session->execution.lookup(
      {{&unit->library, orc::JITDylibLookupFlags::MatchAllSymbols}}, std::move(wanted));
  unit->library.removeGenerator(importer);
  if (!found)
    return llvm::createStringError(llvm::toString(found.takeError()) + " " +
                                   std::exchange(session->problem, ""));
  for (const auto &[name, symbol] : *found)
    unit->functions[*name] = symbol.getAddress().toPtr<void *>();
  return unit;
}

} // namespace oblea
