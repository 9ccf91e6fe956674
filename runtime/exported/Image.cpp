#include "runtime/exported/Image.h"

#include "runtime/plan/Pictures.h"
#include "runtime/plan/Steps.h"

#include <map>

// A binding of all members at once means that no new field of a plan can be forgotten here.
#pragma clang diagnostic ignored "-Wc++26-extensions"

namespace oblea::rt::exported {
namespace {

/// A digest of the declarations that an image and its code depend on.
constexpr std::string_view version = OBLEA_IMAGE_VERSION;

template <typename T, template <typename...> typename Template> constexpr bool isA = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool isA<Template<Arguments...>, Template> = true;

template <typename Variant, size_t Index = 0> void choose(Variant &variant, size_t index) {
  if constexpr (Index < std::variant_size_v<Variant>)
    index == Index ? void(variant.template emplace<Index>())
                   : choose<Variant, Index + 1>(variant, index);
}

/// Goes through a value in one order, whether the archive writes or reads it.
template <typename Archive, typename T> void transfer(Archive &archive, T &value) {
  if constexpr (requires { archive.link(value); }) {
    archive.link(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    archive.bytes(&value, sizeof(value));
  } else if constexpr (isA<T, std::shared_ptr>) {
    using Owned = std::remove_const_t<typename T::element_type>;
    bool isPresent = value != nullptr;
    transfer(archive, isPresent);
    if (isPresent && !value)
      value = std::make_shared<Owned>();
    if (isPresent)
      transfer(archive, const_cast<Owned &>(*value));
  } else if constexpr (isA<T, std::variant>) {
    size_t index = value.index();
    transfer(archive, index);
    if (index != value.index())
      choose(value, index);
    std::visit([&](auto &chosen) { transfer(archive, chosen); }, value);
  } else if constexpr (std::ranges::range<T>) {
    size_t count = value.size();
    transfer(archive, count);
    if constexpr (requires { value.resize(count); })
      value.resize(count);
    if constexpr (std::is_arithmetic_v<typename T::value_type>)
      archive.bytes(value.data(), count * sizeof(value[0]));
    else
      for (auto &item : value)
        transfer(archive, item);
  } else {
    auto &[... members] = value;
    (transfer(archive, members), ...);
  }
}

/// What follows its kind and its element type, unless all programs share it.
template <typename Archive> void transferType(Archive &archive, TypeInfo &type) {
  transfer(archive, type.name);
  transfer(archive, type.item);
  transfer(archive, type.fields);
}

const TypeInfo *sharedType(TypeInfo::Kind kind, DType element) {
  return kind == TypeInfo::Scalar   ? &scalarType(element)
         : kind == TypeInfo::Tensor ? &tensorType(element)
         : kind == TypeInfo::String ? &stringType()
                                    : nullptr;
}

/// An exported plan is for a CPU, and finds its static fields initialized.
struct Archive {
  static void link(std::shared_ptr<const cuda::Program> &) {}
  static void link(std::vector<Initialization> &) {}
};

class Writer : public Archive {
public:
  using Archive::link;

  void bytes(const void *data, size_t count) {
    out.append(std::string_view(static_cast<const char *>(data), count));
  }
  void link(const Routine *&routine) {
    std::string name(routine->name);
    transfer(*this, name);
  }
  void link(std::shared_ptr<const KernelCode> &code) {
    int64_t number = code ? static_cast<const NumberedCode &>(*code).number : -1;
    transfer(*this, number);
  }
  /// A type follows the first mention of its number.
  void link(const TypeInfo *&type) {
    auto [known, isNew] = numbers.try_emplace(type, numbers.size());
    transfer(*this, known->second);
    if (!isNew)
      return;
    auto &own = const_cast<TypeInfo &>(*type);
    transfer(*this, own.kind);
    transfer(*this, own.dtype);
    if (!sharedType(own.kind, own.dtype))
      transferType(*this, own);
  }

  std::string out{version};

private:
  std::map<const TypeInfo *, size_t> numbers = {{nullptr, 0}};
};

class Reader : public Archive {
public:
  using Archive::link;

  Reader(const oblea_export_program &program, std::deque<TypeInfo> &types)
      : program(program), types(types) {}

  bool skipVersion() {
    return std::exchange(rest, rest.substr(std::min(version.size(), rest.size())))
        .starts_with(version);
  }
  void bytes(void *data, size_t count) {
    rest.remove_prefix(rest.copy(static_cast<char *>(data), count));
  }
  void link(const Routine *&routine) {
    std::string name;
    transfer(*this, name);
    routine = program.find_routine
                  ? static_cast<const Routine *>(program.find_routine(name.c_str()))
                  : findPlainRoutine(name);
  }
  void link(std::shared_ptr<const KernelCode> &code) {
    int64_t number = 0;
    transfer(*this, number);
    if (number < 0)
      return;
    std::shared_ptr<KernelCode> &kernel = kernels[number];
    if (!kernel) {
      const auto *entries = reinterpret_cast<const TileFunction *>(program.code);
      kernel = std::make_shared<KernelCode>();
      kernel->tile.set(entries[3 * number]);
      kernel->finishTotals.set(entries[3 * number + 1]);
      kernel->finishColumns.set(entries[3 * number + 2]);
    }
    code = kernel;
  }
  void link(const TypeInfo *&type) {
    size_t number = 0;
    transfer(*this, number);
    if (number == known.size()) {
      TypeInfo &own = types.emplace_back();
      transfer(*this, own.kind);
      transfer(*this, own.dtype);
      const TypeInfo *shared = sharedType(own.kind, own.dtype);
      known.push_back(shared ? shared : &own);
      if (!shared)
        transferType(*this, own);
    }
    type = known[number];
  }

private:
  const oblea_export_program &program;
  std::string_view rest{program.image, program.image_bytes};
  std::deque<TypeInfo> &types;
  std::vector<const TypeInfo *> known = {nullptr};
  std::map<int64_t, std::shared_ptr<KernelCode>> kernels;
};

} // namespace

std::string write(const Image &image) {
  Writer writer;
  transfer(writer, const_cast<Image &>(image));
  return std::move(writer.out);
}

std::shared_ptr<const Plan> Image::planFor(const Slot *given, Object *const *reached) const {
  for (const std::shared_ptr<const Plan> &plan : plans)
    if (std::vector<Slot> slots(plan->prologue.size());
        runPrologue(plan->prologue, given, reached, slots.data()) == slots.size())
      return plan;
  return nullptr;
}

std::optional<Image> read(const oblea_export_program &program, std::deque<TypeInfo> &types) {
  Reader reader(program, types);
  if (!reader.skipVersion())
    return std::nullopt;
  Image image;
  transfer(reader, image);
  return image;
}

} // namespace oblea::rt::exported
