# ../build runs this, in a folder that it has filled with links.

VPATH := src src/nodes
objects := $(patsubst %.cpp,%.o,$(notdir $(wildcard src/*.cpp src/nodes/*.cpp)))
flags := -std=c++20 -O2 -fPIC -fvisibility=hidden -Wall -MMD -DGGML_BACKEND_DL -DGGML_BACKEND_SHARED \
	-DGGML_BACKEND_BUILD -I. -Isrc -Ipolydev -isystem ggml/include -isystem ggml/src

# polydev's threads and exit hook outlive ggml's unloading of the library.
../libggml-polydev.so: $(objects) libpolydev.a
	$(CXX) -shared $^ -o $@ -Wl,--gc-sections,--exclude-libs,ALL,-z,nodelete,-S -pthread -ldl

%.o: %.cpp
	$(CXX) $(flags) $(CXXFLAGS) -c $< -o $@
	objcopy --wildcard --weaken-symbol='ggml_*' $@

registry.o: functions.inc
functions.inc: $(filter-out registry.o,$(objects))
	nm --undefined-only $^ | sed -n 's/.* \(ggml_.*\)/"\1",/p' | sort -u >$@

-include $(objects:.o=.d)
