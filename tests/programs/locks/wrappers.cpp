// Hangs, and healthy waits, in the C++ library's wrappers.
#include "scenario.h"

#include <atomic>
#include <barrier>
#include <chrono>
#include <condition_variable>
#include <future>
#include <latch>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <thread>

static std::mutex mutex;

template <class Function> static void spawn(Function function) { std::thread(function).detach(); }

// A ring through every wrapper that has an owner.
static void ring() {
    static std::recursive_mutex recursive;
    static std::shared_mutex shared;
    std::scoped_lock own(mutex);
    spawn([] {
        std::scoped_lock own(recursive);
        meet(3);
        as("b");
        std::shared_lock next(shared);
    });
    spawn([] {
        std::unique_lock own(shared);
        std::thread last([] { as("d"), mutex.lock(); });
        meet(3);
        as("c");
        last.join();
    });
    meet(3);
    as("a");
    std::scoped_lock next(recursive);
}

struct Config {
    Config();
};
struct Logger {
    Logger();
};

static Config &config() {
    static Config instance;
    return instance;
}

static Logger &logger() {
    static Logger instance;
    return instance;
}

Config::Config() {
    meet(2);
    as("a");
    logger();
}

Logger::Logger() {
    meet(2);
    as("b");
    config();
}

static void statics_crossed() {
    spawn(logger);
    config();
}

static void call_once_crossed() {
    auto *flag = new std::once_flag;
    spawn([flag] {
        std::scoped_lock own(mutex);
        meet(2);
        as("b");
        std::call_once(*flag, [] {});
    });
    std::call_once(*flag, [] {
        meet(2);
        as("a");
        std::scoped_lock next(mutex);
    });
}

// Each has neighbouring words that a careless reader takes for a mutex's dead owner.
static void cxx20() {
    static struct {
        alignas(8) std::latch latch{2};
        int neighbours[3] = {0, 4000000, 1};
    } counted;
    static std::counting_semaphore<> semaphore{0};
    static std::barrier<> barrier{2};
    static std::promise<void> promise;
    static std::condition_variable condition;
    spawn([] { as("latch"), counted.latch.wait(); });
    spawn([] { as("semaphore"), semaphore.acquire(); });
    spawn([] { as("barrier"), barrier.arrive_and_wait(); });
    spawn([] { as("future"), promise.get_future().wait(); });
    std::unique_lock lock(mutex);
    as("condvar");
    condition.wait(lock, [] { return false; });
}

MAIN(SCENARIO(ring), SCENARIO(statics_crossed), SCENARIO(call_once_crossed), SCENARIO(cxx20))
