import { execFile } from "node:child_process";

/** @typedef {Record<string, any>} Json */

/** The commands that start curt. The second runs if the first cannot be started. */
const CURT = [["curt", "hook"]];
/** Marks a result that curt has processed, as both the user and the project may have this file. */
const PROCESSED = Symbol.for("curt");

/**
 * Returns a command's stdout, or `undefined` if it could not be started.
 * @param {string[]} argv
 * @param {string} input
 * @param {number} timeout In milliseconds.
 * @returns {Promise<string | undefined>}
 */
function runCommand([program, ...args], input, timeout) {
  const options = { timeout, maxBuffer: 8 << 20, windowsHide: true };
  return new Promise((resolve) => {
    const child = execFile(program, args, options, (error, stdout) =>
      resolve(typeof error?.code === "string" ? undefined : stdout),
    );
    child.stdin?.on("error", () => {}).end(input);
  });
}

/**
 * Returns the response of `curt hook` to `payload`, or an empty object after any failure.
 * @param {any} result The agent's own object, which it passes to each plugin in turn.
 * @param {Json} payload
 * @param {number} timeout In milliseconds.
 * @returns {Promise<Json>}
 */
export async function callCurt(result, payload, timeout = 30_000) {
  try {
    if (result[PROCESSED]) return {};
    result[PROCESSED] = true;
    // The agent may truncate a text in the middle of a surrogate pair.
    const input = JSON.stringify(payload, (_, value) => value?.toWellFormed?.() ?? value);
    for (const argv of CURT) {
      const stdout = await runCommand(argv, input, timeout);
      if (stdout !== undefined) return JSON.parse(stdout) ?? {};
    }
  } catch {
    // OpenCode would show the error in place of the output.
  }
  return {};
}
