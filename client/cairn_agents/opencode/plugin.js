// OpenCode has no command hooks, so this plugin gives its events to Cairn's hook, in the form of
// Claude Code's. `cairn setup` puts COMMAND, FIRST_TOOLS and AFTER_TOOLS before this text.
import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

const HOOK_MS = 5000;
const SERVER_START_MS = 10000;

// Any failure is no answer, since a failing Cairn must not stop the agent.
function runHook(payload) {
  return new Promise((resolve) => {
    const options = { cwd: "/", stdio: ["pipe", "pipe", "ignore"], timeout: HOOK_MS };
    const hook = spawn("/bin/sh", ["-c", COMMAND], options);
    let output = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    hook.on("error", () => resolve("")).on("close", () => resolve(output));
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
    setTimeout(resolve, HOOK_MS, "").unref();
  })
    .then(JSON.parse)
    .catch(() => ({}));
}

async function setup(ctx) {
  // By id: a call's tool, and why the user is to be asked, by tool. The calls that a script makes
  // in Code Mode share its id and may overlap, so their questions stay until the script ends.
  const calls = new Map();
  // By session: a line for the user that waits for the next step.
  const notices = new Map();
  let toolsListed;

  async function send(event, sessionID, fields = {}) {
    const session = await ctx.session.get({ sessionID }).catch(() => ({}));
    const answer = await runHook({
      hook_event_name: event,
      session_id: session.parentID ?? sessionID,
      agent_id: session.parentID ? sessionID : "",
      cwd: (session.location ?? ctx.location).directory,
      ...fields,
    });
    // A plugin can show a line only as a message. Between steps that would start another, for ever.
    const notice = answer.notice ?? notices.get(sessionID);
    notices.delete(sessionID);
    if (notice && ["Stop", "PreCompact"].includes(event)) notices.set(sessionID, notice);
    else if (notice) await add(sessionID, notice, notice);
    return answer;
  }

  // Such a message stays in the session, and is not taken for the user's words.
  function add(sessionID, text, description = "Cairn") {
    return ctx.session.synthetic({ sessionID, text, description, resume: false }).catch(() => {});
  }

  // OpenCode sends its first request without waiting for MCP servers.
  async function waitForTools() {
    for (const end = Date.now() + SERVER_START_MS; Date.now() < end; await sleep(50)) {
      if ((await ctx.tool.list()).some((tool) => FIRST_TOOLS.includes(tool.id))) return;
      const server = (await ctx.mcp.list()).data.find((each) => each.name === "cairn");
      if (!["pending", "connected"].includes(server?.status.status)) return;
    }
  }

  const callOf = (event) => ({ tool_name: event.tool, tool_input: event.input, tool_use_id: event.id });

  // The other tools stay in Code Mode, where they cost no tokens until they are looked for.
  await ctx.tool.transform((tools) => {
    for (const id of FIRST_TOOLS) {
      tools.update(id, (tool) => (tool.options = { ...tool.options, codemode: false }));
    }
  });

  await ctx.session.hook("prompt", async ({ sessionID, prompt }) => {
    await (toolsListed ??= waitForTools().catch(() => {}));
    const { context } = await send("UserPromptSubmit", sessionID, { prompt: prompt.text });
    if (context) await add(sessionID, context);
  });

  await ctx.tool.hook("execute.before", async (event) => {
    const { effect, reason } = await send("PreToolUse", event.sessionID, callOf(event));
    if (effect === "deny") throw new Error(reason);
    if (!calls.has(event.id)) calls.set(event.id, { tool: event.tool, questions: new Map() });
    if (effect === "ask") calls.get(event.id).questions.set(event.tool, reason);
  });

  await ctx.permission.hook("evaluate", (event) => {
    const questions = calls.get(event.source?.id)?.questions ?? new Map();
    // Cairn's tools are checked under their own names. Others need not be, as `write` is not.
    const isOurs = event.action.startsWith("cairn_");
    const reason = isOurs ? questions.get(event.action) : [...questions.values()].at(-1);
    if (reason && event.effect === "allow") Object.assign(event, { effect: "ask", message: reason });
  });

  await ctx.tool.hook("execute.after", async (event) => {
    if (calls.get(event.id)?.tool === event.tool) calls.delete(event.id);
    if (!new RegExp(AFTER_TOOLS).test(event.tool)) return;
    const { context } = await send("PostToolUse", event.sessionID, callOf(event));
    if (context) await add(event.sessionID, context);
  });

  await ctx.session.hook("compaction", async (event) => {
    await send("PreCompact", event.sessionID);
  });

  // A message that is added here starts one more step.
  await ctx.session.hook("experimental.idle", async ({ sessionID }) => {
    const { context } = await send("Stop", sessionID);
    if (context) await add(sessionID, context);
  });
}

export default { id: "cairn", setup };
