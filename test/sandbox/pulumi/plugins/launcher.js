// The process that the engine starts as a resource plugin. The plugin itself runs in the test's process, which is
// given this environment and answers with the port to print.
const socket = require("node:net").connect(Number(process.argv[2]), "127.0.0.1");
socket.write(`${JSON.stringify(process.env)}\n`);
socket.pipe(process.stdout);
socket.on("close", () => process.exit());
socket.on("error", () => process.exit(1));
