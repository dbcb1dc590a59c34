// A test for each way to end. $CODE_OBJECT is built from kernels.cl.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

template <typename... Arguments> void hip(const char *name, Arguments... arguments) {
  static void *library = dlopen("libamdhip64.so", RTLD_NOW);
  ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...), 0);
}

void launch(const char *name) {
  void *module, *kernel, *buffer, *arguments[] = {&buffer};
  hip("hipModuleLoad", &module, getenv("CODE_OBJECT"));
  hip("hipModuleGetFunction", &kernel, module, name);
  hip("hipMalloc", &buffer, sizeof(int));
  hip("hipModuleLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
  hip("hipDeviceSynchronize");
}

TEST(Gpu, Passes) { launch("good"); }
TEST(Gpu, Fails) { EXPECT_EQ(1 + 1, 3); }
TEST(Gpu, Lacks) { launch("lacking"); }
TEST(Gpu, Faults) { launch("faults"); }
TEST(Gpu, PassesLater) { launch("good"); }

TEST(Host, Crashes) { raise(SIGSEGV); }
TEST(Host, Exits) { exit(0); }
TEST(Host, Skips) { GTEST_SKIP() << "not today"; }
TEST(Host, DISABLED_Never) { FAIL(); }

struct BadSetUp : testing::Test {
  static void SetUpTestSuite() { abort(); }
};
TEST_F(BadSetUp, Needed) {}

TEST(Last, Passes) {}

// Output must not put the deadline off.
TEST(Slow, Hangs) {
  while (puts("still here") && fflush(stdout) == 0) usleep(10000);
}
struct Sleepy : testing::TestWithParam<int> {};
TEST_P(Sleepy, Sleeps) { usleep(700000); }
INSTANTIATE_TEST_SUITE_P(Each, Sleepy, testing::Range(0, 6));

struct MaybeSkipAll : testing::Environment {
  void SetUp() override {
    if (getenv("SKIP_ALL")) GTEST_SKIP();
  }
};
auto *environment = testing::AddGlobalTestEnvironment(new MaybeSkipAll);
