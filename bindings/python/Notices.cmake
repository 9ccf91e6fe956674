# Puts the notices of all that is linked into the wheel's binaries beside its metadata. They are the
# copyright files of the Debian packages that the build has used, and the licences that those name.
set(linked
  libllvm22 libmlir-22-dev libantlr4-runtime-dev libcli11-dev libedit-dev libncurses-dev libbsd-dev
  libmd-dev libzstd-dev zlib1g-dev libdeflate-dev libssl-dev libicu-dev libminizip-dev libeigen3-dev
  libhwy-dev nlohmann-json3-dev libdlpack-dev libcurl4-openssl-dev libstdc++6)
set(folder ${SKBUILD_METADATA_DIR}/licenses)
foreach(package ${linked})
  if(NOT EXISTS /usr/share/doc/${package}/copyright)
    message(WARNING "The wheel lacks the notice of ${package}; add it before you pass the wheel on.")
    continue()
  endif()
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION ${folder} RENAME ${package}.txt COMPONENT python)
  file(READ ${notice} text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" named "${text}")
  list(APPEND licences ${named})
endforeach()
list(REMOVE_DUPLICATES licences)
foreach(licence ${licences})
  file(REAL_PATH ${licence} text)
  cmake_path(GET licence FILENAME name)
  install(FILES ${text} DESTINATION ${folder}/common-licenses RENAME ${name} COMPONENT python OPTIONAL)
endforeach()

# The extension is built with the headers of these two.
foreach(package nanobind numpy)
  execute_process(COMMAND_ERROR_IS_FATAL ANY OUTPUT_VARIABLE notice OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND ${Python_EXECUTABLE} -c "from importlib.metadata import files
print(min((f.locate() for f in files('${package}') if f.stem == 'LICENSE' and 'dist-info' in str(f)),
          key=lambda path: len(path.parts)))")
  install(FILES ${notice} DESTINATION ${folder} RENAME ${package}.txt COMPONENT python)
endforeach()
