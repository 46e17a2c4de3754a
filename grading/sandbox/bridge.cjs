// Runs inside the sandbox: offers the proxy's Unix socket on loopback, then runs a command.
// Usage: node bridge.cjs SOCKET PROGRAM [ARGUMENT...]
const { spawn } = require("node:child_process");
const net = require("node:net");

const [socketPath, program, ...args] = process.argv.slice(2);

const server = net.createServer((client) => {
  const proxy = net.connect(socketPath);
  client.on("error", () => proxy.destroy());
  proxy.on("error", () => client.destroy());
  client.pipe(proxy).pipe(client);
});

server.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const env = { ...process.env, HTTP_PROXY: url, HTTPS_PROXY: url, http_proxy: url, https_proxy: url };
  spawn(program, args, { env, stdio: "inherit" }).on("exit", (status) => process.exit(status ?? 1));
});
