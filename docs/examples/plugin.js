// Run it with `node` in a project that has a memory, and save a record to see the event.
// It needs vscode-jsonrpc 10 from npm, whose cancellation token sends `$/cancelRequest`.
const { execFile } = require("node:child_process");
const net = require("node:net");
const { promisify } = require("node:util");
const rpc = require("vscode-jsonrpc/node");

async function main() {
  const started = await promisify(execFile)("cairn", ["start", "--json"]);
  const socket = net.connect(JSON.parse(started.stdout).socket);
  const cairn = rpc.createMessageConnection(
    new rpc.SocketMessageReader(socket),
    new rpc.SocketMessageWriter(socket),
  );
  cairn.listen();
  const root = process.cwd();

  const packet = await cairn.sendRequest("memory.search", { root, query: "retry delay" });
  for (const claim of packet.claims) console.log("claim:", claim.text);

  await cairn
    .sendRequest("memory.get", { root, id: "no-such-record" })
    .catch((error) => console.log("error:", error.code, error.data.kind));

  const { items } = await cairn.sendRequest("approvals.list", { status: "pending" });
  for (const { id } of items) {
    const source = new rpc.CancellationTokenSource();
    const waiting = cairn.sendRequest("approvals.wait", { id }, source.token);
    setTimeout(() => source.cancel(), 100);
    await waiting.catch((error) => console.log("error:", error.code, error.data.kind));
  }

  cairn.onNotification("event", ({ data }) => {
    console.log("added:", data.added.join(" "));
    socket.end();
  });
  await cairn.sendRequest("subscribe", { topics: ["memory"] });
  console.log("subscribed");
}

main();
