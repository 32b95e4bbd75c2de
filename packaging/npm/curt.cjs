#!/usr/bin/env node
// The `curt` command of the npm package. It starts the native binary from this platform's package.
// `curt init` registers that binary, so an agent's hooks do not wait for Node.
"use strict";

const { spawn } = require("node:child_process");
const { accessSync, constants: fileModes } = require("node:fs");
const { constants } = require("node:os");
const process = require("node:process");
const { isatty } = require("node:tty");

const IS_WINDOWS = process.platform === "win32";
// A shell's exit statuses for a command that is not executable, and for one that is not found.
const EXIT_CANNOT_EXECUTE = 126;
const EXIT_NOT_FOUND = 127;

/**
 * @param {string} message
 * @param {number} status
 * @returns {never}
 */
function exitWithError(message, status) {
  process.stderr.write(`curt: ${message}\n`);
  process.exit(status);
}

/** @returns {string} The absolute path of the native binary. */
function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  try {
    return require.resolve(`curt-${platform}/bin/${IS_WINDOWS ? "curt.exe" : "curt"}`);
  } catch {
    return exitWithError(
      `the npm package curt-${platform}, which holds the program, is not installed.\n` +
        "Install curt again on this machine, without --omit=optional. " +
        `If there is no package for ${platform}, build curt with cargo.`,
      EXIT_NOT_FOUND,
    );
  }
}

/**
 * Raises `signal`, which terminated the binary, so that the caller gets the same wait status.
 * @param {NodeJS.Signals} signal
 */
function exitWithSignal(signal) {
  process.exitCode = 128 + constants.signals[signal];
  if (IS_WINDOWS) return;
  // Node ignores some signals. Removing a signal's last listener restores the system's default.
  if (signal !== "SIGKILL") process.on(signal, () => {}).removeAllListeners(signal);
  process.kill(process.pid, signal);
}

/**
 * Runs the binary as a child, where Node cannot replace itself: on Windows, and before Node 22.15.
 * @param {string} binary
 * @param {string[]} args
 */
function runAsChild(binary, args) {
  /** @type {NodeJS.Signals[]} */
  const signals = IS_WINDOWS
    ? ["SIGINT", "SIGBREAK"]
    : ["SIGINT", "SIGQUIT", "SIGHUP", "SIGTERM", "SIGUSR1", "SIGUSR2"];
  // A terminal sends Ctrl-C to the child too, and many tools take a second one as "stop at once".
  const inTerminal = IS_WINDOWS || [0, 1, 2].some(isatty);
  const terminalSignals = inTerminal ? ["SIGINT", "SIGQUIT", "SIGBREAK"] : [];
  // The listeners come first, so that no signal can end this process and leave the child behind.
  for (const signal of signals) {
    process.on(signal, () => terminalSignals.includes(signal) || child.kill(signal));
  }
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) =>
    exitWithError(`cannot start ${binary}: ${error.message}`, EXIT_CANNOT_EXECUTE),
  );
  child.on("exit", (status, signal) => (signal ? exitWithSignal(signal) : process.exit(status)));
}

const binary = findBinary();
const args = process.argv.slice(2);
try {
  // Some versions of Node abort when execve fails, so the likely cause is ruled out first.
  accessSync(binary, fileModes.X_OK);
} catch {
  exitWithError(`cannot start ${binary}: it is not executable`, EXIT_CANNOT_EXECUTE);
}
if (process.execve && !IS_WINDOWS) {
  // Node ignores these two, and execve would preserve that. It resets a signal that has a listener.
  process.on("SIGPIPE", () => {}).on("SIGXFSZ", () => {});
  process.execve(binary, [binary, ...args], process.env);
} else {
  runAsChild(binary, args);
}
