#include "frontend/check/Index.h"

#include "runtime/system/Utf8.h"

namespace oblea::check {

Index::Place Index::placeOf(const Node &name) {
  // These cover their object too.
  if (name.is(Kind::Select) || name.is(Kind::Reference))
    return {name.range.endLine, name.range.endColumn - rt::countCodePoints(name.text)};
  return {name.range.line, name.range.column};
}

Index::Use *Index::useOf(const Node &call, std::string_view name) {
  bool isWritten = (call.is(Kind::Call) || call.is(Kind::NewObject)) && call[0].text == name;
  return covers(call) && isWritten ? &uses[placeOf(call[0])] : nullptr;
}

void Index::noteCandidates(const Node &call, ArrayRef<Candidate> candidates, size_t arguments) {
  Use *use = candidates.empty() ? nullptr : useOf(call, candidates.front().node->text);
  if (!use || !use->overloads.empty())
    return;
  size_t written = call[call.size() - 1].size();
  *use = {candidates.front().node, {}, candidates.vec(), arguments - std::min(arguments, written)};
}

void Index::noteChoice(const Node &call, const Node &declaration) {
  if (Use *use = useOf(call, declaration.text); use && !use->type)
    use->declaration = &declaration;
}

void Index::noteResult(const Node &call, Type type) {
  auto use = covers(call) ? uses.find(placeOf(call[0])) : uses.end();
  if (use != uses.end() && !use->second.type && !use->second.overloads.empty())
    use->second.type = type;
}

} // namespace oblea::check
