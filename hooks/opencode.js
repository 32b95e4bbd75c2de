// curt's plugin for OpenCode 1 and 2 and for Kilo, written by `curt init`. It relays JSON between
// the agent and `curt hook`, and any failure here leaves the result unchanged.

import { fileURLToPath } from "node:url";
import { callCurt } from "./plugin.js";

/**
 * Returns the result of `action`, or `undefined` if it throws, which would fail the tool call.
 * @param {() => unknown} action
 */
async function ignoreFailure(action) {
  try {
    return await action();
  } catch {
    return undefined;
  }
}

/**
 * Returns the path or the package name of an entry in the `plugin` setting.
 * @param {any} entry A specifier, alone or in a pair with its options.
 */
function resolveSpecifier(entry) {
  const specifier = String([entry].flat()[0]);
  try {
    return fileURLToPath(specifier);
  } catch {
    return specifier;
  }
}

/**
 * The entry point of OpenCode 1 and Kilo.
 * @param {Record<string, any>} agent
 */
async function server({ directory, client }) {
  /** @type {string[] | undefined} The loaded plugins, in the order in which their hooks run. */
  let plugins;
  return {
    config: async (/** @type {any} */ config) => {
      plugins = config.plugin?.map?.(resolveSpecifier);
    },
    "tool.execute.after": async (/** @type {any} */ input, /** @type {any} */ output) => {
      if (input.tool !== "bash") return;
      const response = await callCurt(output, { input, output, plugins, cwd: directory });
      if (response.text !== undefined) output.output = response.text;
      if (!response.systemMessage) return;
      const body = { message: response.systemMessage, variant: "warning", duration: 20_000 };
      await ignoreFailure(() => client.tui.showToast({ body }));
    },
  };
}

/**
 * The entry point of OpenCode 2. Version 1 calls it too, with a context that has no `tool`.
 * @param {Record<string, any>} context
 */
async function setup({ tool, plugin, location }) {
  if (!tool?.hook) return;
  const replaceResult = async (/** @type {any} */ call) => {
    if (call.tool !== "shell" || !call.result) return;
    const { content, metadata } = call.result;
    const listing = await ignoreFailure(() => plugin.list());
    const payload = { input: call.input, content, metadata, listing, cwd: location.directory };
    const { text } = await callCurt(call, payload);
    if (text === undefined) return;
    call.result = { ...call.result, content: [{ ...content[0], text }, ...content.slice(1)] };
  };
  // Hooks run in the order of their registration, so each call registers this one again as the last.
  /** @type {any} */
  let registration;
  const registerLast = async () => {
    const latest = await tool.hook("execute.after", replaceResult);
    const previous = registration;
    registration = latest;
    await previous?.dispose();
  };
  await tool.hook("execute.before", () => ignoreFailure(registerLast));
}

export default { id: "curt", server, setup };
