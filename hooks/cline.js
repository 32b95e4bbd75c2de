// curt's plugin for Cline, written by `curt init`. It relays JSON between the agent and
// `curt hook`, and any failure here leaves the result unchanged.

import { callCurt } from "./plugin.js";

/** Cline reports a hook that takes over 3,000 ms as failed. */
const TIMEOUT_MS = 2_500;

/** @type {{ cwd?: string, workspace?: string }} */
let session = {};

export default {
  name: "curt",
  manifest: { capabilities: ["hooks"] },
  setup(/** @type {unknown} */ _api, /** @type {any} */ { cwd, workspaceInfo }) {
    session = { cwd, workspace: workspaceInfo?.rootPath };
  },
  hooks: {
    async afterTool(/** @type {any} */ call) {
      const { toolCall, input, result, startedAt } = call;
      if (toolCall.toolName !== "run_commands") return undefined;
      const payload = { ...session, id: toolCall.toolCallId, startedAt, input, ...result };
      const { texts } = await callCurt(call, payload, TIMEOUT_MS);
      if (!texts) return undefined;
      const output = result.output.map((/** @type {any} */ entry, /** @type {number} */ index) => ({
        ...entry,
        result: texts[index] ?? entry.result,
      }));
      return { result: { ...result, output } };
    },
  },
};
