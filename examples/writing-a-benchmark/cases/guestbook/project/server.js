const { createServer } = require("node:http");

const page = `<!doctype html><meta charset="utf-8"><title>Guestbook</title>
<h1>Please sign our guestbook</h1>
<form method="post"><label>Your name <input name="name"></label><button>Sign</button></form>`;

createServer((request, response) => {
  response.setHeader("Content-Type", "text/html");
  response.end(page);
}).listen(process.env.PORT, "127.0.0.1");
