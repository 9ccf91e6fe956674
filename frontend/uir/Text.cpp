#include "frontend/uir/Text.h"

#include "frontend/Sources.h"
#include "runtime/system/Decode.h"
#include "runtime/system/Passwords.h"
#include "runtime/system/Utf8.h"
#include "llvm/ADT/StringExtras.h"

#include <cstdlib>

namespace oblea::uir {
namespace {

using rt::DType;
using rt::ErrorCode;

constexpr size_t largestFile = size_t{256} << 20;
constexpr llvm::StringLiteral blanks = " \t";

bool isBlank(char c) { return c == ' ' || c == '\t'; }
bool isNameCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

/// Removes the token, which starts `rest`, and the blanks after it.
Token consume(StringRef &rest, Token token) {
  rest = rest.drop_front(token.size()).ltrim(blanks);
  return token;
}

Token consumeWord(StringRef &rest) { return consume(rest, rest.take_until(isBlank)); }

bool consumeDigits(StringRef &text) {
  size_t count = text.take_while(llvm::isDigit).size();
  text = text.drop_front(count);
  return count != 0;
}

/// Which kind of number the text is written as, if any.
std::optional<DType> classifyNumber(StringRef text) {
  text.consume_front("-");
  if (text == "inf")
    return DType::Float32;
  bool hasDigits = consumeDigits(text);
  bool hasPoint = text.consume_front(".");
  if (!consumeDigits(text) && !hasDigits)
    return std::nullopt;
  if (text.empty())
    return hasPoint ? DType::Float32 : DType::Int32;
  if (!text.consume_front_insensitive("e"))
    return std::nullopt;
  if (!text.consume_front("+"))
    text.consume_front("-");
  return consumeDigits(text) && text.empty() ? std::optional(DType::Float32) : std::nullopt;
}

} // namespace

std::string quoted(Token token) {
  constexpr size_t longest = 80;
  std::string shown = "'";
  llvm::raw_string_ostream out(shown);
  llvm::printEscapedString(rt::hidePasswords(token).substr(0, longest), out);
  return shown + (token.size() > longest ? "...'" : "'");
}

bool Text::read(const std::string &file) {
  name = file;
  llvm::ErrorOr<std::string> text = readText(file, largestFile);
  if (!text || text->size() > largestFile) {
    rt::fail(ErrorCode::Data, "cannot read this file: " + (text ? "it holds more than 256 MiB"
                                                                : text.getError().message()));
    rt::addFrame({file});
    return false;
  }
  rt::DecodedText decoded = rt::decodeText(*text);
  content = std::move(decoded.text);
  lineStarts = {0};
  for (size_t at = content.find('\n'); at != std::string::npos; at = content.find('\n', at + 1))
    lineStarts.push_back(at + 1);
  // The format allows UTF-8 only.
  if (decoded.encoding != "UTF-8")
    return fail(ErrorCode::Syntax, StringRef(content).take_front(0),
                "this is " + std::string(decoded.encoding) + "; save the file as UTF-8");
  if (decoded.firstInvalid)
    return fail(ErrorCode::Syntax, StringRef(content).substr(*decoded.firstInvalid, 1),
                decoded.describeInvalid() + "; save the file as UTF-8");
  return checkLineEnds();
}

bool Text::checkLineEnds() const {
  // Otherwise a file with such line endings that starts with a comment would pass as empty.
  for (size_t number = 1; number <= lineCount(); ++number)
    if (size_t at = line(number).find('\r'); at != StringRef::npos)
      return fail(ErrorCode::Syntax, line(number).substr(at, 1),
                  "a line must end with LF or CRLF, not with CR alone");
  return true;
}

StringRef Text::line(size_t number) const {
  StringRef text = StringRef(content).drop_front(lineStarts[number - 1]).split('\n').first;
  text.consume_back("\r");
  return text;
}

rt::Site Text::siteOf(Token token) const {
  auto countPoints = [](StringRef text) {
    return static_cast<unsigned>(rt::countCodePoints(text));
  };
  auto offset = static_cast<size_t>(token.data() - content.data());
  auto number = static_cast<unsigned>(llvm::upper_bound(lineStarts, offset) - lineStarts.begin());
  unsigned column = countPoints(StringRef(content).slice(lineStarts[number - 1], offset)) + 1;
  return {name, "", number, column, number, column + countPoints(token)};
}

bool Text::fail(ErrorCode code, Token where, const Twine &message) const {
  rt::fail(code, message.str());
  rt::addFrame(siteOf(where));
  return false;
}

std::optional<Statement> Text::parseLine(size_t number) const {
  auto refuse = [&](Token where, const Twine &message) {
    fail(ErrorCode::Syntax, where, message);
    return std::nullopt;
  };
  Statement statement;
  StringRef rest = line(number).split('#').first.trim(blanks);
  if (rest.empty())
    return statement;
  statement.name = consume(rest, rest.take_until([](char c) { return isBlank(c) || c == '='; }));
  if (!statement.name.starts_with("%") || statement.name.size() == 1 ||
      !llvm::all_of(statement.name.drop_front(), isNameCharacter))
    return refuse(statement.name, "a statement starts with '%' and a name of letters, digits and "
                                  "'_', not with " +
                                      quoted(statement.name));
  if (!rest.starts_with("="))
    return refuse(rest.take_front(), "expected '=' after " + quoted(statement.name));
  consume(rest, rest.take_front());
  statement.op = consumeWord(rest);
  if (statement.op.empty())
    return refuse(statement.op, "expected an op after '='");
  while (!rest.empty()) {
    Token word = rest.take_until(isBlank);
    if (word.contains('=')) {
      if (!parseAttribute(rest, statement))
        return std::nullopt;
    } else if (rest.drop_front(word.size()).ltrim(blanks).starts_with("=")) {
      return refuse(word, "an attribute is written key=value, with no blank before '='");
    } else if (!statement.attributes.empty()) {
      return refuse(word, "the operand " + quoted(word) + " follows an attribute");
    } else if (word.starts_with("[")) {
      return refuse(word, "a list needs a key, as in shape=[2 3]; bare lists belong to a later "
                          "revision of the format");
    } else {
      statement.operands.push_back(consume(rest, word));
    }
  }
  return statement;
}

bool Text::parseAttribute(StringRef &rest, Statement &statement) const {
  Attribute &attribute = statement.attributes.emplace_back();
  std::tie(attribute.key, rest) = rest.split('=');
  if (!rest.starts_with("[")) {
    attribute.value = consumeWord(rest);
    return !attribute.value.empty() ||
           fail(ErrorCode::Syntax, attribute.key,
                quoted(attribute.key) + " needs a value, with no blank after '='");
  }
  size_t close = rest.find(']');
  if (close == StringRef::npos)
    return fail(ErrorCode::Syntax, rest.take_front(), "this list has no ']' on its line");
  if (close + 1 < rest.size() && !isBlank(rest[close + 1]))
    return fail(ErrorCode::Syntax, rest.substr(close + 1, 1), "expected a blank after ']'");
  attribute.value = consume(rest, rest.take_front(close + 1));
  for (StringRef items = attribute.value.drop_front().drop_back().ltrim(blanks); !items.empty();)
    attribute.items.push_back(consumeWord(items));
  return true;
}

std::optional<Literal> Text::parseLiteral(Token token) const {
  if (token == "true" || token == "false")
    return Literal{DType::Bool, token == "true"};
  std::optional<DType> type = token == "nan" ? DType::Float32 : classifyNumber(token);
  if (type == DType::Float32) {
    // The format rounds twice, so this must not be `strtof`.
    auto value = static_cast<float>(std::strtod(token.str().c_str(), nullptr));
    return Literal{*type, std::bit_cast<uint32_t>(value)};
  }
  if (int32_t value = 0; type && !token.getAsInteger(10, value))
    return Literal{*type, value};
  fail(ErrorCode::Syntax, token,
       quoted(token) + (type ? " is outside i32"
                        : token.contains(',')
                            ? " is not a literal; blanks separate items, not commas"
                            : " is not a literal"));
  return std::nullopt;
}

} // namespace oblea::uir
