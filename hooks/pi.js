// curt's extension for pi, written by `curt init`. It relays JSON between the agent and
// `curt hook`, and any failure here leaves the result unchanged.

import process from "node:process";
import { callCurt } from "./plugin.js";

const SHELL_TOOLS = ["bash", "powershell"];

/**
 * Replaces a result at `message_end`, which follows every extension's `tool_result` handler.
 * @param {Record<string, any>} pi
 */
export default function curt(pi) {
  /** The fields of each call's `tool_result` event that its message lacks, by call id. */
  const calls = new Map();
  pi.on("tool_result", (/** @type {any} */ event) => {
    const { toolCallId, toolName, parentToolCallId, input, structuredContent } = event;
    if (!SHELL_TOOLS.includes(toolName)) return;
    calls.set(toolCallId, { parentToolCallId, input, exit: structuredContent?.exit_code });
  });
  pi.on("message_end", async (/** @type {any} */ { message }, /** @type {any} */ { cwd, ui }) => {
    const call = calls.get(message.toolCallId);
    if (!call) return undefined;
    const payload = { ...message, ...call, cwd, argv: process.argv };
    const { text, systemMessage } = await callCurt(message, payload);
    if (systemMessage) ui.notify(systemMessage, "warning");
    if (text === undefined) return undefined;
    return { message: { ...message, content: [{ type: "text", text }] } };
  });
  pi.on("turn_end", () => calls.clear());
}
