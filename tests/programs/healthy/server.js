// An event loop that hands work to libuv's pool. The argument is the port.
const { pbkdf2 } = require("crypto");

require("http")
  .createServer((_, reply) => pbkdf2("a", "b", 2000, 32, "sha256", () => reply.end("ok")))
  .listen(process.argv[2], "127.0.0.1");
setTimeout(() => process.exit(), 300_000);
