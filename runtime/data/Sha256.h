#pragma once

#include <memory>
#include <string>
#include <string_view>

struct SHA256state_st; // NOLINT(readability-identifier-naming): the name is OpenSSL's.

namespace oblea::rt::data {

class Sha256 {
public:
  Sha256();
  ~Sha256();

  void add(std::string_view bytes);
  /// In lowercase hex. Nothing can be added afterwards.
  std::string finish();

private:
  std::unique_ptr<SHA256state_st> state;
};

std::string sha256Of(std::string_view bytes);

} // namespace oblea::rt::data
