// curt's mod for Claude Code. It relays JSON between the client and `curt hook`, and any failure
// here leaves the call unchanged. docs/safety.md describes the design.
//
// Each event that reaches the mod adds about a millisecond to a call, and only literal matchers filter
// events out. So a passing call has two events: PreToolUse and PostToolUse.

/**
 * The parts of the client's interface that the mod uses.
 * @typedef {Record<string, any>} Json
 * @typedef {object} Client
 * @property {{check(call: Json): Promise<Json>}} tool
 * @property {{run(argv: string[], options: Json): Promise<{stdout: string}>, hookEnv(): Promise<Json>}} process
 * @property {{get(name: Json): Promise<Json>}} state
 * @property {{read(): Promise<Json>}} settings
 * @property {{log(text: string): unknown}} ui
 * @property {{cwd(): Promise<string>, messages(query: Json): Promise<Json[]>}} session
 * @typedef {($: Client, event: Json, next: (event: Json) => Promise<Json>) => Promise<Json>} Hook
 * @typedef {{tool: string, input: Json, startedMs: number, skipLength: number}} Call
 */

/** The commands that start curt. The second runs if the first cannot be started. */
const CURT = [["curt","hook"],["/bin/sh","-c","PATH=\"$PATH\":~/.local/bin:~/.cargo/bin:~/.local/share/mise/shims:~/.asdf/shims:~/.volta/bin:/opt/homebrew/bin:/usr/local/bin CURT_CLIENT=$PPID curt hook 2>/dev/null || :"]];
/** No filter shortens a result of up to this many characters, so curt is not started for it. */
const DEFAULT_SKIP_LENGTH = 100;
const LOAD_TIME_MS = Date.now();

/**
 * The shell calls that have no result yet, by call id.
 * @type {Map<string, Call>}
 */
const pendingCalls = new Map();
/** Whether the client sends the mod its hook events. Under managed settings it does not. */
let receivesHookEvents = false;
/** Whether passing results are shortened as the client stores them, and not in PostToolUse. */
let defersSuccesses = false;
/**
 * The permission mode at the last prompt.
 * @type {string | undefined}
 */
let promptMode;
/**
 * The session's ids, directory and settings, as read for the last event.
 * @type {Json | undefined}
 */
let lastSession;
/** curt has a decision only for a line that matches this pattern, which it gives at each prompt. */
let linePattern = /(?:)/;

/**
 * The main conversation's permission mode.
 * @param {Client} $
 * @returns {Promise<string | undefined>}
 */
async function getMode($) {
  const { value } = await $.state.get({ plugin: "engine", key: "mode" });
  if (value) return value;
  // An older client has no engine state, and may have entered plan mode since the last prompt.
  const { reason } = await $.tool.check({ tool: "Write", input: { file_path: "x", content: "" } });
  return reason?.includes("plan mode") ? "plan" : promptMode;
}

/** @param {Client} $ */
async function readSession($) {
  const [{ CLAUDE_CODE_SESSION_ID, CLAUDE_PID, CLAUDE_PROJECT_DIR }, cwd, { sandbox, bashOutputMaxChars }, mode, { value }] =
    await Promise.all([
      $.process.hookEnv(),
      $.session.cwd(),
      $.settings.read(),
      getMode($).catch(() => undefined),
      $.state.get({ plugin: "engine", key: "rules" }).catch(() => ({ value: undefined })),
    ]);
  /** @type {Json[] | undefined} */
  const rules = value?.rules;
  const restrictingRules = rules?.filter(({ behavior }) => behavior !== "allow").map(({ rule }) => rule);
  return {
    env: { CLAUDE_PID, CLAUDE_PROJECT_DIR },
    fields: { session_id: CLAUDE_CODE_SESSION_ID, cwd, permission_mode: mode },
    settings: { sandbox: { enabled: sandbox?.enabled }, bashOutputMaxChars, restrictingRules },
  };
}

/**
 * Sends `event` to curt, and returns curt's reply or an empty object.
 * @param {Client} $
 * @param {Json} session
 * @param {Json} event
 * @returns {Promise<Json>}
 */
async function callCurt($, { env, fields, settings }, event) {
  try {
    const payload = { ...fields, ...event, curt_mod: { ...settings, ...event.curt_mod } };
    // The client may truncate a text inside a surrogate pair.
    const stdin = JSON.stringify(payload, (_, value) => value?.toWellFormed?.() ?? value);
    let output;
    for (const argv of CURT) output ??= await $.process.run(argv, { stdin, env }).catch(() => undefined);
    const { hookSpecificOutput, systemMessage } = JSON.parse(output?.stdout || "{}");
    if (systemMessage) await $.ui.log(systemMessage);
    return hookSpecificOutput ?? {};
  } catch {
    return {};
  }
}

/**
 * curt's decision on a line. The session is read while curt runs, and curt runs again if it has changed.
 * @param {Client} $
 * @param {string} tool
 * @param {Json} input
 */
async function requestDecision($, tool, input) {
  if (!linePattern.test(input.command)) return {};
  const event = { hook_event_name: "ModRequest", tool_name: tool, tool_input: input };
  const cachedSession = lastSession;
  const [reply, session] = await Promise.all([cachedSession && callCurt($, cachedSession, event), readSession($)]);
  lastSession = session;
  return reply && JSON.stringify(session) === JSON.stringify(cachedSession) ? reply : callCurt($, session, event);
}

/**
 * The call with this `id` in an agent's conversation, or without `agentId` in the main one.
 * @param {Client} $
 * @param {string} id
 * @param {string} [agentId]
 * @returns {Promise<Json | undefined>}
 */
async function findCall($, id, agentId) {
  // Only a call in a large batch is further back than the first few rows.
  for (const last of [2, 64]) {
    const rows = await $.session.messages(agentId ? { last, agentId } : { last });
    const call = rows.flatMap((row) => row.toolUses).find((call) => call.tool_use_id === id);
    if (call) return call;
  }
  return undefined;
}

/**
 * Whether the client's verdicts meet the conditions of curt's `approval`. Those verdicts hold only
 * for the main conversation, as a subagent may have another mode or directory.
 * @param {Client} $
 * @param {Json} event
 * @param {Json} approval
 */
async function meetsConditions($, { tool, tool_use_id: id, ...input }, { mustBeAllowed, mustMatchNoRule }) {
  if (!mustBeAllowed) return true;
  const check = (/** @type {string} */ command) => $.tool.check({ tool, input: { ...input, command } });
  const [mainCall, line, guard] = await Promise.all([findCall($, id), check(mustBeAllowed), mustMatchNoRule && check(mustMatchNoRule)]);
  const isRestricted = guard && (guard.rule || guard.setting || guard.plugin || guard.decision === "deny");
  return Boolean(mainCall) && line.decision === "allow" && !isRestricted;
}

/**
 * Answers PreToolUse. Any other hook sees the typed line, and its decision or input takes precedence.
 * @type {Hook}
 */
async function handleRequest($, event, next) {
  const { tool, tool_use_id: id, ...input } = event;
  const startedMs = Date.now();
  const decision = requestDecision($, tool, input).catch(() => /** @type {Json} */ ({}));
  const [otherDecision, { command, approval }] = await Promise.all([next(event), decision]);
  const isUndecided = otherDecision.deny === undefined && !otherDecision.updatedInput;
  const isApproved =
    isUndecided && otherDecision.ask === undefined && approval && (await meetsConditions($, event, approval).catch(() => false));
  const newCommand = (isApproved && approval.command) || (isUndecided && command);
  const updatedInput = newCommand ? { ...input, command: newCommand } : otherDecision.updatedInput;
  const skipLength = (isApproved && approval.skipLength) || DEFAULT_SKIP_LENGTH;
  pendingCalls.set(id, { tool, input: updatedInput ?? input, startedMs, skipLength });
  return { ...otherDecision, ...(isApproved && { allow: true }), ...(updatedInput && { updatedInput }) };
}

/**
 * Removes a call from `pendingCalls`, and returns it.
 * @param {string} id
 */
function takeCall(id) {
  const call = pendingCalls.get(id);
  pendingCalls.delete(id);
  return call;
}

/**
 * What curt needs in order to find, and then delete, the temporary copy of a call's output.
 * @param {Call | undefined} call
 */
function describeTiming(call) {
  return call ? { startedMs: call.startedMs, pendingCallCount: pendingCalls.size } : { startedMs: LOAD_TIME_MS };
}

/**
 * Shortens a passing call's output after the other PostToolUse hooks. An output that the client has
 * saved to a file is shortened before them, so that they see all that curt takes from that file.
 * `curt_done` disables any other registration of curt.
 * @type {Hook}
 */
async function handleSuccess($, event, next) {
  const { tool_response: response, tool_use_id: id } = event;
  const isSaved = Boolean(response.persistedOutputPath);
  const runHooks = (tool_response = response) => next({ ...event, tool_response, curt_done: true });
  if (defersSuccesses && !isSaved) return runHooks();
  const call = takeCall(id);
  const isShort = response.stdout.length <= (call?.skipLength ?? DEFAULT_SKIP_LENGTH) && !response.backgroundTaskId;
  if (event.curt_done || isShort) return runHooks();
  const shorten = async (tool_response = response) => {
    const curt_mod = { ...describeTiming(call), isAfterHooks: !isSaved };
    const reply = await callCurt($, lastSession ?? (await readSession($)), { ...event, tool_response, curt_mod });
    return reply.updatedToolOutput;
  };
  const earlyOutput = isSaved ? await shorten() : undefined;
  const hookResult = await runHooks(earlyOutput);
  const output = isSaved ? (hookResult.updatedToolOutput ?? earlyOutput) : await shorten(hookResult.updatedToolOutput);
  return output ? { ...hookResult, updatedToolOutput: output } : hookResult;
}

/**
 * The result `block` with curt's text.
 * @param {Client} $
 * @param {Json} block
 * @param {string | undefined} agentId
 */
async function shortenResult($, block, agentId) {
  const { tool_use_id: id, content } = block;
  const call = takeCall(id);
  if (typeof content !== "string" || content.length <= (call?.skipLength ?? DEFAULT_SKIP_LENGTH)) return block;
  const request = call ?? (receivesHookEvents ? undefined : await findCall($, id, agentId));
  if (!request) return block;
  const { updatedToolOutput } = await callCurt($, await readSession($), {
    hook_event_name: block.is_error ? "ModFailure" : "ModSuccess",
    tool_name: request.tool,
    tool_use_id: id,
    tool_input: request.input,
    result: content,
    curt_mod: describeTiming(call),
  });
  return { ...block, content: updatedToolOutput ?? content };
}

/**
 * Shortens a result as the client stores it. No other event can replace a failure.
 * @type {Hook}
 */
async function handleResult($, event, next) {
  const content = [];
  for (const block of event.message.content) content.push(await shortenResult($, block, event.agentId));
  return next({ ...event, message: { ...event.message, content } });
}

/** @type {Hook} */
function handleDeferredSuccess($, event, next) {
  return event.message.content.some((/** @type {Json} */ block) => block.is_error) ? next(event) : handleResult($, event, next);
}

/**
 * Updates `linePattern`, and returns the rest of what curt says about the session.
 * @param {Client} $
 */
async function refreshSession($) {
  lastSession = await readSession($);
  const { sessionInfo } = await callCurt($, lastSession, { hook_event_name: "ModStart" });
  linePattern = new RegExp(sessionInfo?.linePattern ?? "");
  return sessionInfo ?? {};
}

/** @type {Hook} */
async function handlePrompt($, event, next) {
  [receivesHookEvents, promptMode] = [true, event.permission_mode];
  await refreshSession($);
  return next(event);
}

/** @type {Hook} */
function recordHookEvent(_, event, next) {
  receivesHookEvents = true;
  return next(event);
}

/** @param {(event: string, matcher: Json, hook: Hook) => void} on */
export function register(on) {
  on("classic.SessionStart", {}, recordHookEvent);
  on("classic.UserPromptSubmit", {}, handlePrompt);
  on("classic.PreToolUse", { tool: ["Bash", "PowerShell"] }, handleRequest);
  on("classic.PostToolUse", { tool_name: ["Bash", "PowerShell"] }, handleSuccess);
  on("session.append", { door: "tool-result", origin: { tool: ["Bash", "PowerShell"] }, message: { content: { is_error: true } } }, handleResult);
  on("session.start", {}, async ($, event, next) => {
    const { hasResultMod } = await refreshSession($);
    try {
      if (hasResultMod || !receivesHookEvents) {
        on("session.append", { door: "tool-result", origin: { tool: ["Bash", "PowerShell"] } }, handleDeferredSuccess);
        defersSuccesses = true;
      }
    } catch {
      // An older client takes no hook this late, and passing results stay with PostToolUse.
    }
    return next(event);
  });
}
