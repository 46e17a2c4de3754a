const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");

const page = `<!doctype html><meta charset="utf-8"><title>Guestbook</title>
<h1>Please sign our guestbook</h1>
<form method="post"><label>Your name <input name="name"></label><button>Sign</button></form>`;
const names = [];
const escape = (name) => name.replace(/[&<]/g, (character) => `&#${character.charCodeAt(0)};`);

createServer(async (request, response) => {
  if (request.method === "POST") {
    names.push(new URLSearchParams(await text(request)).get("name") ?? "");
    return response.writeHead(303, { Location: "/" }).end();
  }
  response.setHeader("Content-Type", "text/html");
  response.end(`${page}<ul>${names.map((name) => `<li>${escape(name)}`).join("")}</ul>`);
}).listen(process.env.PORT, "127.0.0.1");
