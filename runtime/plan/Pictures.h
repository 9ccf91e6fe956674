// Finds the padded picture behind a factor that is the windows of a convolution. Each element of
// the picture is in many windows, so it is far less to copy than the factor is.
#pragma once

#include "runtime/plan/Plan.h"

namespace oblea::rt {

/// It is copied in bands. In the copy of a band, the same line of all planes lies together.
struct Picture {
  static constexpr int64_t placesInBand = 512;

  struct Direction {
    /// How many windows there are, how far apart they start, and how far each reaches.
    int64_t places = 1;
    int64_t stride = 1;
    int64_t span = 1;
    /// From one element to the next in the factor's memory, in bytes.
    int64_t move = 0;
    /// The elements outside this range are padding.
    int64_t firstShown = 0;
    int64_t endShown = INT64_MAX;

    /// The elements under so many neighbouring windows.
    int64_t covered(int64_t count) const { return (count - 1) * stride + span; }
  };

  Direction across;
  Direction down;
  /// The columns may go through several such pictures, this many bytes apart.
  int64_t count = 1;
  int64_t move = 0;
  /// Where each starts in the factor's memory, in bytes.
  std::vector<int64_t> planes;
  /// The most windows across a band.
  int64_t bandWidth = 1;
  /// Of one plane's line in the copy, in bytes.
  int64_t pitch = 0;
  /// For each row of the factor, the bytes from a window's start to its element in the copy.
  std::vector<int64_t> taps;

  int64_t places() const { return across.places * down.places; }
  /// Of the line of all planes.
  int64_t lineBytes() const { return std::ssize(planes) * pitch; }
};

/// Of the product's second factor. Null unless its windows overlap enough to save much copying.
std::shared_ptr<const Picture> findPicture(const MatmulStep &step);

/// Some windows of a picture.
struct Rectangle {
  int64_t x;
  int64_t y;
  int64_t width;
  int64_t height;
};

/// Copies what lies under the windows. `source` is where the picture's first element would be.
void copyBand(const Picture &picture, Rectangle band, DType type, const char *source, char *target);

} // namespace oblea::rt
