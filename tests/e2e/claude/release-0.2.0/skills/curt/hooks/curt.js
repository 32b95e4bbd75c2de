// curt's mod for Claude Code. It carries JSON between the client and `curt hook`, and whatever
// fails here leaves the call as it was. docs/safety.md describes the whole.

/**
 * The parts of the client's interface that are used.
 * @typedef {Record<string, any>} Json
 * @typedef {object} Client
 * @property {{check(call: Json): Promise<Json>}} tool
 * @property {{run(argv: string[], options: {stdin: string}): Promise<{stdout: string}>}} process
 * @property {{set(name: string, value: string | undefined): Promise<unknown>}} env
 * @property {{read(): Promise<Json>}} settings
 * @property {{id(): Promise<string>, cwd(): Promise<string>}} session
 * @typedef {($: Client, event: Json, next: (event: Json) => Promise<Json>) => Promise<Json>} Hook
 */

/** The commands that start curt. The second is for when the first is not there. */
const CURT = [["curt","hook"],["/bin/sh","-c","PATH=\"$PATH\":~/.local/bin:~/.cargo/bin:~/.local/share/mise/shims:~/.asdf/shims:~/.volta/bin:/opt/homebrew/bin:/usr/local/bin CURT_CLIENT=$PPID curt hook 2>/dev/null || :"]];
const SHELL_TOOLS = ["Bash", "PowerShell"];
/** No filter gains anything on a result this short, so it is not worth a process. */
const SHORT_RESULT = 100;
/**
 * A rewritten line's output has nearly always been through curt already. Up to this length the
 * settings hook, which runs in any case, is left to make sure.
 */
const SHORT_REWRITTEN_RESULT = 1000;
/** curt rewrites no longer line, and verdicts travel in the environment, where room is scarce. */
const LONGEST_LINE = 4000;
const GUARD = "if [ -x ";

/** What the client has said of the calls that the settings hooks are looking at, by call id. */
const verdicts = new Map();
/** The shell calls that have no result yet, by id. A result does not name its command. */
const running = new Map();

/**
 * curt's answer to an event, or nothing.
 * @param {Client} $
 * @param {Json} event
 * @returns {Promise<Json | undefined>}
 */
async function askCurt($, event) {
  // The client may cut a text in the middle of a character.
  const stdin = JSON.stringify(event, (_, value) => value?.toWellFormed?.() ?? value);
  let ran;
  for (const words of CURT) ran ??= await $.process.run(words, { stdin }).catch(() => undefined);
  try {
    return JSON.parse(ran?.stdout ?? "").hookSpecificOutput;
  } catch {
    return undefined;
  }
}

/**
 * The client's settings that matter to curt, merged from every source.
 * @param {Client} $
 */
async function settings($) {
  const { sandbox, bashOutputMaxChars } = await $.settings.read();
  return { sandbox: { enabled: sandbox?.enabled }, bashOutputMaxChars };
}

/** @param {Client} $ */
function lendVerdicts($) {
  const text = verdicts.size ? JSON.stringify(Object.fromEntries(verdicts)) : undefined;
  return $.env.set("CURT_VERDICTS", text);
}

/**
 * Asks the client about the line, and lends the verdict to `curt hook` among the settings hooks.
 * @type {Hook}
 */
async function beforeCall($, event, next) {
  const { tool, tool_use_id: id, ...input } = event;
  if (input.command.length > LONGEST_LINE) return next(event);
  // The client knows nothing of curt's own commands, so curt says what to ask in their place.
  const question = { hook_event_name: "ModQuestion", tool_name: tool, tool_input: input };
  const asked = input.command.includes("curt") ? await askCurt($, question) : undefined;
  const line = asked?.line ?? input.command;
  const [{ decision }, cwd, lent] = await Promise.all([
    $.tool.check({ tool, input: { ...input, command: line } }),
    $.session.cwd(),
    settings($),
  ]);
  verdicts.set(id, { line, decision, cwd, settings: lent });
  await lendVerdicts($);
  const answer = await next(event).finally(() => verdicts.delete(id));
  const rewritten = answer.updatedInput?.command;
  const isGuarded = rewritten?.startsWith(GUARD) && rewritten.endsWith(`\nelse\n${line}\nfi`);
  const [guard] = await Promise.all([
    isGuarded ? $.tool.check({ tool, input: answer.updatedInput }) : undefined,
    lendVerdicts($),
  ]);
  // A rule against the guard alone, or another hook's question, would put the guard before
  // the user. So the plain line goes on, which the client allows by itself.
  if (!guard) return answer;
  const objects = guard.rule || guard.setting || guard.plugin || guard.decision === "deny";
  if (!objects && answer.ask === undefined) return answer;
  return { ...answer, allow: undefined, updatedInput: { ...input, command: line } };
}

/**
 * Shortens a passing call before the settings hooks see it, so that a redactor has the last word.
 * @type {Hook}
 */
async function afterPass($, event, next) {
  const { length } = event.tool_response.stdout;
  const isRewritten = event.tool_input.command.startsWith(GUARD);
  if (event.curt_done || length <= SHORT_RESULT) return next({ ...event, curt_done: true });
  if (isRewritten && length <= SHORT_REWRITTEN_RESULT) return next(event);
  const short = (await askCurt($, { ...event, curt_mod: await settings($) }))?.updatedToolOutput;
  const response = short ?? event.tool_response;
  const answer = await next({ ...event, tool_response: response, curt_done: true });
  return short ? { ...answer, updatedToolOutput: answer.updatedToolOutput ?? short } : answer;
}

/** @type {Hook} */
function noteCalls(_, event, next) {
  for (const { type, name, id, input } of event.message.content) {
    const isShell = type === "tool_use" && SHELL_TOOLS.includes(name);
    if (isShell) running.set(id, { name, input, started: Date.now() });
  }
  return next(event);
}

/**
 * A result, shortened if it is that of a failed shell call. No settings hook can replace those.
 * @param {Client} $
 * @param {Json} block
 */
async function afterFailure($, block) {
  const call = running.get(block.tool_use_id);
  running.delete(block.tool_use_id);
  if (!call || !block.is_error || !(block.content.length > SHORT_RESULT)) return block;
  const answer = await askCurt($, {
    hook_event_name: "ModFailure",
    session_id: await $.session.id(),
    cwd: await $.session.cwd(),
    tool_name: call.name,
    tool_use_id: block.tool_use_id,
    tool_input: call.input,
    error: block.content,
    duration_ms: Date.now() - call.started,
    curt_mod: await settings($),
  });
  return { ...block, content: answer?.updatedToolOutput ?? block.content };
}

/** @type {Hook} */
async function storeResults($, event, next) {
  const content = [];
  for (const block of event.message.content) content.push(await afterFailure($, block));
  return next({ ...event, message: { ...event.message, content } });
}

/** @param {(event: string, matcher: Json, hook: Hook) => void} on */
export function register(on) {
  on("classic.PreToolUse", { tool: "Bash" }, beforeCall);
  on("classic.PostToolUse", { tool_name: "Bash" }, afterPass);
  on("classic.PostToolUse", { tool_name: "PowerShell" }, afterPass);
  on("session.append", { door: "response" }, noteCalls);
  on("session.append", { door: "tool-result" }, storeResults);
}
