// What the checker has found out about the names of one file, for an editor to ask.
#pragma once

#include "frontend/check/Entities.h"

#include <map>

namespace oblea::check {

class Index {
public:
  /// A line and a column, where a name starts.
  using Place = std::pair<uint32_t, uint32_t>;

  struct Use {
    const Node *declaration = nullptr;
    /// Of the variable or the field, or of what the call gives. In generic code it is that of the
    /// first instance.
    Type type;
    /// Of a call: all that it could have meant, and how many arguments precede the written ones.
    std::vector<Candidate> overloads;
    size_t leading = 0;
  };
  /// What stands before a dot: a value of this type, or the name of this class.
  struct Receiver {
    Type type;
    Class *named = nullptr;
  };

  /// Nothing is noted until this is set.
  std::optional<std::string> file;
  std::map<Place, Use> uses;
  std::map<Place, Receiver> receivers;

  void note(const Node &name, const Node *declaration, Type type = {}) {
    if (covers(name) && declaration)
      uses.try_emplace(placeOf(name), Use{declaration, type});
  }
  void noteReceiver(const Node &member, Receiver receiver) {
    if (covers(member))
      receivers.try_emplace(placeOf(member), receiver);
  }
  /// These three take any node that may turn into a call, such as an operator.
  void noteCandidates(const Node &call, ArrayRef<Candidate> candidates, size_t arguments);
  void noteChoice(const Node &call, const Node &declaration);
  void noteResult(const Node &call, Type type);

private:
  bool covers(const Node &node) const { return file && *file == node.file; }
  static Place placeOf(const Node &name);
  /// Null unless the call is written with this name.
  Use *useOf(const Node &call, std::string_view name);
};

} // namespace oblea::check
