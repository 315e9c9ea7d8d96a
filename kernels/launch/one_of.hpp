// A reference to a kernel whose type is one of a list, which lets a kernel pass through a virtual
// call. A std::variant of so many types would add seconds to every file that launches one.
#pragma once

#include <type_traits>

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

template <class... Kernels>
class OneOf {
 public:
  /// Keeps a reference to the kernel.
  template <class Kernel>
  OneOf(const Kernel& kernel) : kernel_(&kernel), place_(place_of<Kernel>()) {
    static_assert(place_of<Kernel>() < sizeof...(Kernels), "name this kernel in launch.hpp");
  }

  /// Calls the visitor with the kernel, as its own type.
  template <class Visitor>
  void visit(const Visitor& visitor) const {
    static constexpr std::array calls{&call<Kernels, Visitor>...};
    calls[place_](kernel_, &visitor);
  }

 private:
  template <class Kernel>
  static consteval Index place_of() {
    Index place = 0;
    for (const bool same : {std::is_same_v<Kernel, Kernels>...}) {
      if (same) break;
      ++place;
    }
    return place;
  }

  template <class Kernel, class Visitor>
  static void call(const void* kernel, const void* visitor) {
    (*static_cast<const Visitor*>(visitor))(*static_cast<const Kernel*>(kernel));
  }

  const void* kernel_;
  Index place_;
};

}  // namespace voxfit::kernels
