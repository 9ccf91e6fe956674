#include "runtime/data/Sha256.h"

// OpenSSL's newer interface would link and initialize the whole library; this one takes 40 KB.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

namespace oblea::rt::data {

Sha256::Sha256() : state(std::make_unique<SHA256_CTX>()) { SHA256_Init(state.get()); }

Sha256::~Sha256() = default;

void Sha256::add(std::string_view bytes) { SHA256_Update(state.get(), bytes.data(), bytes.size()); }

std::string Sha256::finish() {
  constexpr std::string_view digits = "0123456789abcdef";
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256_Final(digest, state.get());
  std::string hex;
  for (unsigned char byte : digest)
    hex += {digits[byte >> 4], digits[byte & 15]};
  return hex;
}

std::string sha256Of(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

} // namespace oblea::rt::data
