#include "test/gpu/simulator/ptx/Parser.h"

#include "test/gpu/simulator/ptx/Decoder.h"
#include "test/gpu/simulator/ptx/Tokens.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

namespace oblea::sim {
namespace {

constexpr uint32_t largestVariable = 1 << (variableShift - 1);
constexpr uint32_t mostRegisters = 1 << 20;

struct Declaration {
  std::string_view name;
  Type type;
  uint32_t alignment = 1;
  /// Zero for an array without a length.
  uint32_t bytes = 0;
};

class Parser {
public:
  Parser(std::string_view text, const Settings &settings, Memory &memory, Module &module)
      : tokens(text), settings(settings), memory(memory), module(module) {}

  void parse() {
    parseHeader();
    defineSpecialRegisters();
    while (!tokens.peek().empty()) {
      bool isExternal = tokens.accept(".extern");
      if (!isExternal && !tokens.accept(".visible"))
        tokens.accept(".weak");
      if (tokens.peek() == ".func")
        tokens.refuse("functions and calls are not supported");
      if (tokens.accept(".shared"))
        parseModuleShared(isExternal);
      else if (isExternal)
        tokens.unexpected("'.shared'");
      else if (tokens.accept(".entry"))
        parseKernel();
      else if (tokens.accept(".global"))
        parseTable(Space::Global);
      else if (tokens.accept(".const"))
        parseTable(Space::Constant);
      else
        tokens.unexpected("a kernel or a variable");
    }
  }

private:
  void parseHeader() {
    tokens.expect(".version");
    if (!tokens.atNumber())
      tokens.unexpected("a version");
    tokens.take();
    tokens.expect(".target");
    std::string_view target = tokens.peek(), suffix;
    uint64_t capability = 0, device = settings.capability;
    if (target.starts_with("sm_"))
      suffix = {std::from_chars(target.begin() + 3, target.end(), capability).ptr, target.end()};
    if (!capability || (!suffix.empty() && suffix != "a" && suffix != "f"))
      tokens.unexpected("a target");
    // A suffix ties the code to one architecture, or to one family of them.
    if (capability > device || (suffix == "a" && capability != device) ||
        (suffix == "f" && capability / 10 != device / 10))
      tokens.refuse(quote(target) + " does not run on the device, which is sm_" +
                    std::to_string(device));
    tokens.take();
    tokens.expect(".address_size");
    tokens.expect("64");
  }

  void define(std::string_view name, const Operand &meaning) {
    if (!scopes.back().emplace(name, meaning).second)
      tokens.refuse(quote(name) + " is defined twice");
  }

  void defineSpecialRegisters() {
    define("%laneid", {Operand::InRegister, LaneId, 32});
    define("WARP_SZ", {Operand::Integer, warpSize});
    Register next = ThreadId;
    for (const char *name : {"%tid", "%ntid", "%ctaid", "%nctaid"})
      for (const char *axis : {".x", ".y", ".z"})
        define(std::string(name) + axis, {Operand::InRegister, next++, 32});
  }

  Type parseType() {
    std::optional<Type> type;
    if (tokens.peek().starts_with('.'))
      type = typeNamed(tokens.peek().substr(1));
    if (!type)
      tokens.unexpected("a type");
    tokens.take();
    return *type;
  }

  Declaration parseDeclaration(bool mayLackLength = false) {
    uint32_t alignment = tokens.accept(".align") ? tokens.integerUpTo(256) : 1;
    Type type = parseType();
    if (type == pred || !std::has_single_bit(alignment))
      tokens.refuse("a variable needs a type with a size, and a power of two as its alignment");
    // A parameter may say what it points to.
    if (tokens.accept(".ptr")) {
      tokens.accept(".global");
      if (tokens.accept(".align"))
        tokens.integer();
    }
    uint32_t bytes = type.width() / 8;
    Declaration result{tokens.name(), type, std::max(alignment, bytes), bytes};
    while (tokens.accept("[")) {
      bool lacksLength = mayLackLength && tokens.peek() == "]";
      result.bytes *=
          lacksLength ? 0 : tokens.integerUpTo(largestVariable / std::max(result.bytes, 1U));
      tokens.expect("]");
    }
    return result;
  }

  /// Gives a parameter's index, or else the variable's address.
  Operand place(const Declaration &variable, Space space, Variables &among, uint32_t limit) {
    // Outside the parameters, accesses are tracked in aligned units of up to 16 bytes.
    uint32_t alignment = space == Space::Parameter ? variable.alignment : 16;
    uint32_t offset = (among.bytes + alignment - 1) / alignment * alignment;
    uint64_t index = among.extents.size();
    among.extents.push_back({offset, variable.bytes});
    among.bytes = offset + variable.bytes;
    if (among.bytes > limit)
      tokens.refuse(quote(variable.name) + " exceeds the " + std::to_string(limit) +
                    " bytes of its state space");
    if (space != Space::Parameter && variableAddress(index) >> 32)
      tokens.refuse("too many variables");
    return {.kind = Operand::Variable,
            .value = space == Space::Parameter ? index : variableAddress(index),
            .space = space};
  }

  void parseModuleShared(bool isDynamic) {
    Declaration variable = parseDeclaration(isDynamic);
    if (isDynamic)
      define(variable.name,
             {.kind = Operand::Variable, .value = variableAddress(0), .space = Space::Shared});
    else
      moduleShared[variable.name] = variable;
    tokens.expect(";");
  }

  void parseTable(Space space) {
    Declaration variable = parseDeclaration();
    uint64_t address = memory.allocate(
        variable.bytes, space == Space::Constant ? Allocation::Constant : Allocation::Variable);
    module.variables.push_back(address);
    define(variable.name, {.kind = Operand::Variable, .value = address, .space = space});
    Storage &storage = memory.find(address, 0).storage;
    storage.markWritten(0, variable.bytes);
    if (tokens.accept("=")) {
      bool isList = tokens.accept("{");
      uint32_t size = variable.type.width() / 8, offset = 0;
      do {
        Operand element = parseLiteral();
        if (offset == variable.bytes)
          tokens.refuse("too many initial values");
        if (element.width != (variable.type.isFloat() ? variable.type.bits : 0))
          tokens.refuse("the initial value does not fit the type");
        std::memcpy(storage.data() + offset, &element.value, size);
        offset += size;
      } while (isList && tokens.accept(","));
      if (isList)
        tokens.expect("}");
    }
    tokens.expect(";");
  }

  Dimensions parseDimensions() {
    Dimensions sizes{tokens.integerUpTo(1024), 1, 1};
    for (unsigned axis = 1; axis < 3 && tokens.accept(","); ++axis)
      sizes[axis] = tokens.integerUpTo(1024);
    return sizes;
  }

  void parseKernel() {
    for (const Kernel &other : module.kernels)
      if (other.name == tokens.peek())
        tokens.refuse(quote(other.name) + " is defined twice");
    kernel = &module.kernels.emplace_back();
    kernel->name = tokens.name();
    scopes.emplace_back();
    if (tokens.accept("(") && !tokens.accept(")")) {
      do {
        tokens.expect(".param");
        Declaration parameter = parseDeclaration();
        // From version 8.1 on, PTX allows more.
        define(parameter.name, place(parameter, Space::Parameter, kernel->parameters, 4096));
      } while (tokens.accept(","));
      tokens.expect(")");
    }
    while (!tokens.accept("{")) {
      if (tokens.accept(".maxntid")) {
        Dimensions sizes = parseDimensions();
        kernel->maxThreads = std::min(sizes[0] * sizes[1] * sizes[2], 1024U);
      } else if (tokens.accept(".reqntid")) {
        kernel->requiredBlock = parseDimensions();
      } else if (tokens.accept(".minnctapersm") || tokens.accept(".maxnreg")) {
        tokens.integer();
      } else {
        tokens.unexpected("'{'");
      }
    }
    parseBody();
    scopes.pop_back();
  }

  void parseBody() {
    Decoder decoder(*kernel, settings.strict);
    size_t outside = scopes.size();
    scopes.emplace_back();
    while (scopes.size() > outside) {
      if (tokens.accept("{")) {
        scopes.emplace_back();
      } else if (tokens.accept("}")) {
        scopes.pop_back();
      } else if (tokens.peek().starts_with('.')) {
        parseDirective();
        tokens.expect(";");
      } else {
        parseStatement(decoder);
      }
    }
    decoder.finish(tokens.line());
  }

  void parseDirective() {
    if (tokens.accept(".reg")) {
      parseRegisters();
    } else if (tokens.accept(".shared")) {
      Declaration variable = parseDeclaration();
      define(variable.name, place(variable, Space::Shared, kernel->shared, sharedBytesPerBlock));
    } else if (tokens.accept(".local")) {
      Declaration variable = parseDeclaration();
      define(variable.name, place(variable, Space::Local, kernel->local, 512 << 10));
    } else if (tokens.accept(".pragma")) {
      tokens.take();
    } else {
      tokens.refuse("unknown directive " + quote(tokens.peek()));
    }
  }

  void parseRegisters() {
    unsigned width = parseType().width();
    do {
      std::string name(tokens.name());
      if (!tokens.accept("<")) {
        define(name, {Operand::InRegister, kernel->registers++, width});
        continue;
      }
      uint32_t count =
          tokens.integerUpTo(mostRegisters - std::min(mostRegisters, kernel->registers));
      for (uint32_t i = 0; i < count; ++i)
        define(name + std::to_string(i), {Operand::InRegister, kernel->registers++, width});
      tokens.expect(">");
    } while (tokens.accept(","));
  }

  void parseStatement(Decoder &decoder) {
    Instruction instruction{.line = tokens.line()};
    if (tokens.accept("@"))
      instruction.guard = parseValue();
    instruction.name = tokens.name();
    if (!instruction.guard && tokens.accept(":")) {
      parseAfterLabel(decoder, instruction.name, instruction.line);
      return;
    }
    if (instruction.name == "call" || instruction.name.starts_with("call."))
      tokens.refuse("functions and calls are not supported");
    if (tokens.peek() != ";") {
      do
        instruction.operands.push_back(parseOperand());
      while (tokens.accept(","));
    }
    tokens.expect(";");
    decoder.decode(instruction);
  }

  void parseAfterLabel(Decoder &decoder, std::string_view label, uint32_t line) {
    if (!tokens.accept(".branchtargets")) {
      decoder.defineLabel(label, line);
      return;
    }
    std::vector<std::string_view> targets;
    do
      targets.push_back(tokens.name());
    while (tokens.accept(","));
    tokens.expect(";");
    decoder.defineBranchTargets(label, std::move(targets));
  }

  Operand parseOperand() {
    if (tokens.accept("[")) {
      Operand address{.kind = Operand::Address, .parts = {parseValue()}};
      if (tokens.accept("+"))
        address.value = tokens.integer();
      tokens.expect("]");
      return address;
    }
    if (tokens.accept("{")) {
      Operand vector{Operand::Vector};
      do
        vector.parts.push_back(parseValue());
      while (tokens.accept(","));
      tokens.expect("}");
      return vector;
    }
    Operand value = parseValue();
    if (tokens.accept("|"))
      return {.kind = Operand::Pair, .parts = {value, parseValue()}};
    return value;
  }

  Operand parseLiteral() {
    std::string_view text = tokens.peek();
    bool isSingle = text.starts_with("0f") || text.starts_with("0F");
    if (!isSingle && !text.starts_with("0d") && !text.starts_with("0D"))
      return {Operand::Integer, tokens.integer()};
    Operand literal{.kind = Operand::FloatBits, .width = isSingle ? 32U : 64U};
    const char *last = text.data() + text.size();
    if (text.size() != 2 + literal.width / 4 ||
        std::from_chars(text.data() + 2, last, literal.value, 16).ptr != last)
      tokens.unexpected("a float in hexadecimal");
    tokens.take();
    return literal;
  }

  Operand parseValue() {
    if (tokens.atNumber() || tokens.peek() == "-")
      return parseLiteral();
    if (tokens.accept("_"))
      return {Operand::Ignored};
    bool isNegated = tokens.accept("!");
    Operand value = lookUp(tokens.name());
    if (isNegated && value.width != 1)
      tokens.refuse("only a predicate can be negated");
    value.isNegated = isNegated;
    return value;
  }

  Operand lookUp(std::string_view name) {
    std::string key(name);
    for (size_t depth = scopes.size(); depth-- > 0;)
      if (auto found = scopes[depth].find(key); found != scopes[depth].end())
        return found->second;
    // A shared variable of the module takes room only in the kernels that use it.
    if (auto found = moduleShared.find(name); found != moduleShared.end())
      return scopes[1][key] =
                 place(found->second, Space::Shared, kernel->shared, sharedBytesPerBlock);
    return {.kind = Operand::Label, .label = name};
  }

  Tokens tokens;
  const Settings &settings;
  Memory &memory;
  Module &module;
  Kernel *kernel = nullptr;
  /// The module's, the kernel's, and one for each open brace.
  std::vector<std::unordered_map<std::string, Operand>> scopes{1};
  std::unordered_map<std::string_view, Declaration> moduleShared;
};

} // namespace

void parseModule(std::string_view text, const Settings &settings, Memory &memory, Module &module) {
  Parser(text, settings, memory, module).parse();
}

} // namespace oblea::sim
