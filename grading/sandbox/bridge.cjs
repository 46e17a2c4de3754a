// Runs inside the sandbox: offers the proxy's Unix socket on loopback, then runs a command.
// Usage: node bridge.cjs SOCKET PROGRAM [ARGUMENT...]
const { spawn } = require("node:child_process");
const net = require("node:net");
const { signals } = require("node:os").constants;

const [socketPath, program, ...args] = process.argv.slice(2);

const server = net.createServer((client) => {
  const proxy = net.connect(socketPath);
  client.on("error", () => proxy.destroy());
  proxy.on("error", () => client.destroy());
  client.pipe(proxy).pipe(client);
});

// Many clients pass a proxy over for loopback, so these ports of the host are offered as they are.
for (const address of process.env.FULLPASS_LOOPBACK?.split(" ") ?? []) {
  const [host, port] = address.split(/:(?=\d+$)/);
  const forwarder = net.createServer((client) => {
    const proxy = net.connect(socketPath);
    client.on("error", () => proxy.destroy());
    proxy.on("error", () => client.destroy());
    proxy.on("close", () => client.end());
    proxy.write(`CONNECT ${address} HTTP/1.1\r\n\r\n`);
    proxy.once("data", (reply) => {
      if (reply.includes(" 200 ")) client.pipe(proxy).pipe(client);
      else client.destroy();
    });
  });
  forwarder.listen(port, host === "localhost" ? "127.0.0.1" : host.replace(/[[\]]/g, ""));
}

server.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const env = { ...process.env, HTTP_PROXY: url, HTTPS_PROXY: url, http_proxy: url, https_proxy: url };
  spawn(program, args, { env, stdio: "inherit" }).on("exit", (status, signal) => {
    // As a shell does, so that a kill is not taken for the command's own failure.
    process.exit(status ?? 128 + signals[signal]);
  });
});
