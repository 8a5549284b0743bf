// A program. It runs one command, and ends it with its descendants once its own input closes. That happens however the
// parent ends, even if it is killed. A daemon that has left the command's tree, or outlived it, is not found.

import { spawn } from 'node:child_process'
import { REPOSITORY_VARIABLES } from './git.ts'
import { killTree } from './process-tree.ts'
import type { Job } from './supervised.ts'

/** For the hooks of a base whose parent has gone. */
const GRACE_MS = 2000

/** These tie a process to the parent's runner, script or job. */
const PARENTS_OWN =
  /^(VITEST|JEST_WORKER_ID$|INFERENCE_BUDGET_(SPOOL|UPDATE)$|GITHUB_(STEP_SUMMARY|OUTPUT|ENV)$|FORCE_COLOR$|INIT_CWD$|npm_(package_|lifecycle_|config_(local_prefix|workspace)))/

const { command, args, cwd, variables }: Job = JSON.parse(process.argv[2] ?? '')
const inherited = Object.entries({ ...process.env, ...variables }).filter(
  ([name]) => !PARENTS_OWN.test(name) && !REPOSITORY_VARIABLES.test(name),
)
const child = spawn(command, args ?? [], {
  cwd,
  env: { ...Object.fromEntries(inherited), PWD: cwd, NO_COLOR: '1' },
  shell: !args,
  stdio: ['ignore', 'inherit', 'inherit'],
})

function end(code: number): never {
  if (child.pid && child.exitCode === null && child.signalCode === null) killTree(child.pid)
  process.exit(code)
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => end(1))
child.on('exit', (code) => end(code ?? 1))
child.on('error', ({ message }) => {
  process.stderr.write(message)
  end(1)
})
process.stdin.on('data', () => end(1)).on('close', () => setTimeout(end, args ? GRACE_MS : 0, 1))
