#include "runtime/cuda/Loans.h"

#include "runtime/cuda/Exchange.h"
#include "runtime/cuda/Mirror.h"
#include "runtime/cuda/Queue.h"

#include <unordered_map>

namespace oblea::rt::cuda {
namespace {

struct WrittenView {
  DType type;
  char *first;
  Layout layout;
  std::span<const char> bytes;

  bool isDense() const { return layout.size() * byteSize(type) == std::ssize(bytes); }
  bool is(const Tensor &tensor) const {
    return first == tensor.data && std::ranges::equal(layout.shape(), tensor.layout.shape()) &&
           std::ranges::equal(layout.strides(), tensor.layout.strides());
  }
};

struct Loan {
  /// One reference.
  Storage *storage;
  std::vector<WrittenView> written;
  /// The loans of other storages that cover some of its bytes.
  std::vector<Loan *> overlapping;

  std::span<const char> bytes() const {
    return {storage->block.data, static_cast<size_t>(storage->bytes)};
  }
};

using Loans = std::unordered_map<const Storage *, Loan>;

Loans &loans() {
  static auto *instance = new Loans;
  return *instance;
}

constinit std::atomic<int64_t> failures = 0;

std::span<const char> intersection(std::span<const char> first, std::span<const char> second) {
  const char *start = std::max(first.data(), second.data());
  const char *end = std::min(first.data() + first.size(), second.data() + second.size());
  return start < end ? std::span(start, end) : std::span<const char>();
}

bool download(const Mirror &mirror, std::span<const WrittenView> views) {
  // Views with gaps pass through one copy of all that they span.
  std::vector<Transfer> transfers;
  const char *start = nullptr;
  const char *end = nullptr;
  for (const WrittenView &view : views) {
    const char *own = view.bytes.data();
    if (view.isDense()) {
      transfers.push_back({const_cast<char *>(own), mirror.addressOf(own), std::ssize(view.bytes)});
    } else {
      end = start ? std::max(end, own + view.bytes.size()) : own + view.bytes.size();
      start = start ? std::min(start, own) : own;
    }
  }
  ScopedBlock spanned(end - start);
  if (spanned.failed())
    return false;
  if (start)
    transfers.push_back({spanned.data(), mirror.addressOf(start), end - start});
  if (!onDevice([&] { return queue().download(transfers); }))
    return false;
  for (const WrittenView &view : views)
    if (!view.isDense())
      copyElements(view.type, view.first, view.layout, spanned.data() + (view.first - start),
                   view.layout);
  return true;
}

bool writeBack(Loan &loan) {
  if (loan.written.empty() || download(*loan.storage->mirror, std::exchange(loan.written, {})))
    return true;
  ++failures;
  return false;
}

/// The host's copy of these bytes is about to be newer than the loan's.
void invalidate(Loan &loan, std::span<const char> bytes) {
  if (std::span<const char> own = intersection(loan.bytes(), bytes); !own.empty())
    loan.storage->mirror->forgetCopies(Mirror::Host, own);
}

Loan &lend(Storage &storage) {
  auto [entry, isNew] = loans().try_emplace(&storage, &storage);
  Loan &loan = entry->second;
  if (!isNew)
    return loan;
  storage.references.fetch_add(1, std::memory_order_relaxed);
  hasLoans = true;
  for (auto &[otherStorage, other] : loans()) {
    if (&other != &loan && !intersection(loan.bytes(), other.bytes()).empty()) {
      loan.overlapping.push_back(&other);
      other.overlapping.push_back(&loan);
    }
  }
  return loan;
}

Loan *loanOf(const Storage *storage) {
  auto found = loans().find(storage);
  return found == loans().end() ? nullptr : &found->second;
}

} // namespace

Mirror *sendToDevice(const Tensor &tensor) {
  Storage &storage = *tensor.storage;
  Mirror *mirror = Mirror::of(storage, Mirror::Host);
  if (!mirror || !noteUse(*mirror, Access::Read))
    return nullptr;
  if (Loan *loan = storage.isShared() ? &lend(storage) : loanOf(&storage))
    for (Loan *other : loan->overlapping)
      if (!writeBack(*other))
        return nullptr;
  return mirror->fetch(Mirror::Device, tensor.bytes()) ? mirror : nullptr;
}

bool noteWrites(std::span<const Tensor *const> tensors) {
  constexpr size_t mostViews = 256;
  std::vector<Loan *> cannotWait;
  for (const Tensor *tensor : tensors) {
    Loan *loan = loanOf(tensor->storage);
    if (!loan) {
      tensor->storage->mirror->claim(Mirror::Device, tensor->bytes());
      continue;
    }
    auto isThis = [&](const WrittenView &view) { return view.is(*tensor); };
    if (tensor->layout.size() > 0 && std::ranges::none_of(loan->written, isThis))
      loan->written.push_back({tensor->dtype(), tensor->data, tensor->layout, tensor->bytes()});
    for (Loan *other : loan->overlapping)
      invalidate(*other, tensor->bytes());
    if (!loan->overlapping.empty() || loan->written.size() > mostViews)
      cannotWait.push_back(loan);
  }
  return std::ranges::all_of(cannotWait, [](Loan *loan) { return writeBack(*loan); });
}

bool recall(std::span<const char> bytes, Access access) {
  if (!hasLoans)
    return true;
  Lock lock(deviceMutex());
  for (auto &[storage, loan] : loans()) {
    if (intersection(loan.bytes(), bytes).empty())
      continue;
    if (!writeBack(loan))
      return false;
    if (access == Access::Write)
      invalidate(loan, bytes);
  }
  return true;
}

bool endLoans() {
  if (!hasLoans)
    return true;
  Loans ended;
  bool succeeded = true;
  {
    Lock lock(deviceMutex());
    for (auto &[storage, loan] : loans()) {
      succeeded = writeBack(loan) && succeeded;
      invalidate(loan, loan.bytes());
    }
    ended.swap(loans());
    hasLoans = false;
  }
  for (auto &[storage, loan] : ended)
    releaseStorage(loan.storage);
  return succeeded;
}

int64_t failedReturns() { return failures; }

} // namespace oblea::rt::cuda
