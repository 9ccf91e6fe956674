// Streams and events.
#include "test/gpu/simulator/driver/Driver.h"

namespace oblea::sim {
namespace {

constexpr unsigned streamNonBlocking = 1;
constexpr unsigned eventBlockingSync = 1, eventDisableTiming = 2;

} // namespace

DRIVER_FUNCTION cuStreamCreate(Handle *stream, unsigned flags) {
  return call(__func__, [&](Context &context) {
    require(stream && flags <= streamNonBlocking, "a null pointer or unknown flags");
    *stream = context.streams.add({.isBlocking = flags == 0});
  });
}

DRIVER_FUNCTION cuStreamDestroy_v2(Handle stream) {
  return call(__func__, [&](Context &context) {
    if (context.streams[stream].isBlocking)
      context.orphans.push_back(context.streams[stream].last);
    context.streams.remove(stream);
  });
}

DRIVER_FUNCTION cuStreamSynchronize(Handle stream) {
  return call(__func__, [&](Context &context) {
    // A blocking stream without work of its own has nothing that waits for the legacy stream.
    Stream &own = context.stream(stream);
    context.finish(&own == &context.legacyStream ? context.enqueue(stream, {}) : own.last);
  });
}

DRIVER_FUNCTION cuStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  return call(__func__, [&](Context &context) {
    require(flags == 0, "the flags must be 0");
    context.enqueue(stream, {}, {context.events[event].recorded});
  });
}

DRIVER_FUNCTION cuEventCreate(Handle *event, unsigned flags) {
  return call(__func__, [&](Context &context) {
    require(event && flags <= (eventBlockingSync | eventDisableTiming),
            "a null pointer or unknown flags");
    *event = context.events.add({.isTimed = !(flags & eventDisableTiming)});
  });
}

DRIVER_FUNCTION cuEventDestroy_v2(Handle event) {
  return call(__func__, [&](Context &context) { context.events.remove(event); });
}

DRIVER_FUNCTION cuEventRecord(Handle event, Handle stream) {
  return call(__func__, [&](Context &context) {
    Event &target = context.events[event];
    target.recorded = context.enqueue(stream, {});
  });
}

DRIVER_FUNCTION cuEventSynchronize(Handle event) {
  return call(__func__, [&](Context &context) { context.finish(context.events[event].recorded); });
}

DRIVER_FUNCTION cuEventElapsedTime_v2(float *milliseconds, Handle start, Handle end) {
  return call(__func__, [&](Context &context) {
    auto timeOf = [&](Handle handle) {
      const Event &event = context.events[handle];
      require(event.isTimed && event.recorded, "the event is not timed or was never recorded",
              Result::InvalidHandle);
      if (!event.recorded->isDone)
        throw Failure{Result::NotReady};
      return event.recorded->finished;
    };
    place(milliseconds) =
        std::chrono::duration<float, std::milli>(timeOf(end) - timeOf(start)).count();
  });
}

/// What drivers before version 12.8 call it.
DRIVER_FUNCTION cuEventElapsedTime(float *milliseconds, Handle start, Handle end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

} // namespace oblea::sim
