#include "runtime/system/Decode.h"

#include <algorithm>
#include <array>
#include <unicode/ucnv.h>
#include <unicode/ustring.h>

// ICU converts between the Unicode encodings without tables. This empty stand-in keeps its 30 MB of
// them out of the binary.
extern "C" {
alignas(16) extern const char U_ICUDATA_ENTRY_POINT[64] = {};
}

namespace oblea::rt {

std::string DecodedText::describeInvalid() const {
  return "this is not " + std::string(encoding) +
         (encoding == "UTF-8" ? " (it may be Windows-1252 or Latin-1)" : "");
}

DecodedText decodeText(std::string_view bytes) {
  // ICU counts in 32 bits, so it gets the text in pieces.
  constexpr size_t pieceSize = 4096;
  UErrorCode status = U_ZERO_ERROR;
  int32_t markSize = 0;
  std::string_view head = bytes.substr(0, pieceSize);
  const char *marked = ucnv_detectUnicodeSignature(head.data(), static_cast<int32_t>(head.size()),
                                                   &markSize, &status);
  // The mark of UTF-7 is ASCII, which any text may start with.
  bool isMarked = marked && std::string_view(marked) != "UTF-7";
  const char *encoding = isMarked ? marked : "UTF-8";
  bytes.remove_prefix(isMarked ? markSize : 0);

  status = U_ZERO_ERROR;
  icu::LocalUConverterPointer converter(ucnv_open(encoding, &status));
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &status);
  if (U_FAILURE(status))
    return {std::string(replacementCharacter), encoding, 0};

  DecodedText decoded{.encoding = encoding};
  decoded.text.reserve(bytes.size());
  // A byte gives at most two units and a unit at most three bytes, so a piece always fits.
  std::array<UChar, 2 * pieceSize> units;
  std::array<char, 6 * pieceSize> utf8;
  for (bool isDone = false; !isDone;) {
    const char *read = bytes.data();
    UChar *written = units.data();
    bool isLast = bytes.size() <= pieceSize;
    status = U_ZERO_ERROR;
    ucnv_toUnicode(converter.getAlias(), &written, units.data() + units.size(), &read,
                   read + std::min(bytes.size(), pieceSize), nullptr, static_cast<UBool>(isLast),
                   &status);
    bytes.remove_prefix(read - bytes.data());
    bool isValid = U_SUCCESS(status);
    int32_t size = 0;
    status = U_ZERO_ERROR;
    u_strToUTF8WithSub(utf8.data(), utf8.size(), &size, units.data(),
                       static_cast<int32_t>(written - units.data()), 0xFFFD, nullptr, &status);
    decoded.text.append(utf8.data(), size);
    if (!isValid) {
      decoded.firstInvalid = decoded.firstInvalid.value_or(decoded.text.size());
      decoded.text += replacementCharacter;
    }
    isDone = isValid ? isLast : bytes.empty();
  }
  return decoded;
}

} // namespace oblea::rt
