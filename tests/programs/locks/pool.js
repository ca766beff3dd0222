// An idle Node: libuv's pool, V8's workers, and a worker thread in Atomics.wait.
const { Worker } = require("worker_threads");

const worker = new Worker("Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)", {
  eval: true,
});
worker.on("online", () => require("fs").stat(".", () => console.log("ready")));
setTimeout(() => process.exit(), 120_000);
